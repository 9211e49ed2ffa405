# The minimal preset, `helse-sandbox-minimal`: Python and Bash only.
FROM python:3.11-slim

# A run's root is read-only, so Python cannot cache bytecode there, and the base image ships none.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, workers=0)"
