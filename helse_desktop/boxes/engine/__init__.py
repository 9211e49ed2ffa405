"""The Docker engine: finding it, talking to it, and putting its failures into words.

`endpoints` decides where to look and `discovery` connects. Every connection, whether over a socket, TCP, TLS
or ssh, is opened by `transport`, and carries the SDK's requests (`client`), the few that every run makes (`calls`),
or a container's streams (`attach`).
"""
