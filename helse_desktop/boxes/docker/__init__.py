"""The Docker level: `container` is what a container is made of, `link` starts and ends it, and `backend` joins them."""
