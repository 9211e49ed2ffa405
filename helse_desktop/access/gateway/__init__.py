"""A box's only way out: an HTTP and CONNECT proxy on the host, which opens host by host.

`gateway` is the door that a run uses. `admission` decides from the `allowlist`, the remembered `grants` and a person's
answers; `upstream` connects; `proxy` and `exchange` carry the traffic; `ledger` lists each attempt. For a secret's
hosts, `authority` lets the gateway read the requests, `injection` adds the header and `scrubbing` cleans the reply.
A page in the window has a `page_gateway`, and an installer an `install_gateway`; both have `own_servers`. Everything
that arrives from a box or a page is untrusted.
"""
