# The default sandbox image, `helse-sandbox`.
FROM python:3.11-slim

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bc build-essential ca-certificates curl esbuild fonts-wqy-microhei git jq nodejs npm procps unzip zip \
 && rm -rf /var/lib/apt/lists/*

RUN pip install --no-cache-dir pandas numpy matplotlib scikit-learn scipy \
        ipython openpyxl pillow plotly pytest requests seaborn

# Matplotlib draws Chinese, Japanese and Korean with this font, whichever font a script chooses for the rest.
ENV HELSE_FALLBACK_FONT=/usr/share/fonts/truetype/wqy/wqy-microhei.ttc

# A run's root is read-only, so Python cannot cache bytecode there, and the base image ships none for the
# standard library. Some packages hold samples that are not valid Python; those are skipped.
RUN python -c "import compileall, sysconfig; [compileall.compile_dir(sysconfig.get_path(name), quiet=2, workers=0) for name in ('stdlib', 'purelib')]"
