"""Reading and fetching files of any kind: text, tables, archives, URLs and downloads."""
