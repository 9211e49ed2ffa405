# The browser preset, `helse-sandbox-browser`: Python with Playwright and a headless Chromium.
FROM python:3.11-slim

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates chromium curl fonts-liberation fonts-noto-color-emoji libatomic1 \
 && rm -rf /var/lib/apt/lists/*

ENV PLAYWRIGHT_BROWSERS_PATH=/opt/playwright
RUN pip install --no-cache-dir playwright

# Put Debian's Chromium wherever Playwright says that it looks for a download of its own, so that a plain
# `chromium.launch()` works. The last line fails the build if it does not.
RUN launch='from playwright.sync_api import sync_playwright as p; p().start().chromium.launch' \
 && for options in 'headless=True' 'channel="chromium"'; do \
        wanted=$(python -c "$launch($options)" 2>&1 | grep -o "$PLAYWRIGHT_BROWSERS_PATH/[^ ]*" | head -n 1); \
        [ -z "$wanted" ] || { mkdir -p "$(dirname "$wanted")" && ln -sf /usr/bin/chromium "$wanted"; }; \
    done \
 && python -c "$launch().close()"

# A run's root is read-only, so Python cannot cache bytecode there, and the base image ships none.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, workers=0)"
