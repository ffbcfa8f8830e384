"""The stages, each with its options. A stage makes one artifact."""
