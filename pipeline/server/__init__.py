"""`tagvec serve`: releases, labels and keywords over HTTP."""
