"""Vector and full-text search. Clients read and chunk the files; a child of the server holds LanceDB."""
