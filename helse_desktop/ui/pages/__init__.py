"""Pages and servers, shown live. Only `web_view` imports Qt WebEngine, an extra that `engine` loads on first use."""
