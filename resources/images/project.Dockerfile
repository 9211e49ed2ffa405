# The image that Helse runs this project's code in.
# It is built again when this file, or a file that it copies, changes.
FROM helse-sandbox

# System packages:
# RUN apt-get update && apt-get install -y --no-install-recommends graphviz

# The project's Python packages:
# COPY requirements.txt .
# RUN pip install --no-cache-dir -r requirements.txt
