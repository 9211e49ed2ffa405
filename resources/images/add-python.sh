# Adds what Helse needs to an image that has no Python: python3 for the supervisor, and Bash for commands.
has() { command -v "$1" >/dev/null; }
packages=python3
has bash || packages="$packages bash"
if has apt-get; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages
    rm -rf /var/lib/apt/lists/*
elif has apk; then
    apk add --no-cache $packages
elif has zypper; then
    zypper --non-interactive install $packages
elif has pacman; then
    pacman -Sy --noconfirm $packages
else
    for manager in dnf microdnf tdnf yum; do
        if has $manager; then
            exec $manager install -y $packages
        fi
    done
    echo "error: the image has no package manager that Helse knows" >&2
    exit 1
fi
