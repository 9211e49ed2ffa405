"""Read-only queries on SQLite, PostgreSQL and MySQL.

`source` and `address` say where a database is. `guard` parses a statement and refuses all but reading; each driver
then has the database enforce the same. `reading` joins the two in a worker process, and `offers` makes tools of it.
"""
