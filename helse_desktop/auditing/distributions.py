"""From the name that code imports to the name that an installer knows."""

from __future__ import annotations

import re
import sys

from helse_desktop.auditing.tables import words

# Only those whose two names differ. Installing the import name instead fails, or fetches a stranger's package.
_DISTRIBUTIONS = dict(
    pair.split("=")
    for pair in words(
        "attr=attrs Bio=biopython bs4=beautifulsoup4 bson=pymongo cairo=pycairo community=python-louvain"
        " Crypto=pycryptodome Cryptodome=pycryptodomex cv2=opencv-python-headless dateutil=python-dateutil"
        " decouple=python-decouple discord=discord.py dns=dnspython docx=python-docx dotenv=python-dotenv"
        " faiss=faiss-cpu ffmpeg=ffmpeg-python fitz=PyMuPDF fpdf=fpdf2 frontmatter=python-frontmatter gi=PyGObject"
        " git=GitPython github=PyGithub gitlab=python-gitlab google.auth=google-auth google.oauth2=google-auth"
        " google.genai=google-genai google.generativeai=google-generativeai google.protobuf=protobuf"
        " googleapiclient=google-api-python-client grpc=grpcio imblearn=imbalanced-learn jose=python-jose jwt=PyJWT"
        " kafka=kafka-python ldap=python-ldap magic=python-magic markdown_it=markdown-it-py mpl_toolkits=matplotlib"
        " multipart=python-multipart mysql=mysql-connector-python MySQLdb=mysqlclient nacl=PyNaCl nmap=python-nmap"
        " odf=odfpy OpenGL=PyOpenGL OpenSSL=pyOpenSSL osgeo=GDAL paho=paho-mqtt pdfminer=pdfminer.six PIL=Pillow"
        " pkg_resources=setuptools pptx=python-pptx psycopg2=psycopg2-binary pylab=matplotlib pywt=PyWavelets"
        " rest_framework=djangorestframework ruamel=ruamel.yaml serial=pyserial skimage=scikit-image"
        " sklearn=scikit-learn skopt=scikit-optimize slugify=python-slugify socketio=python-socketio socks=PySocks"
        " speech_recognition=SpeechRecognition telegram=python-telegram-bot umap=umap-learn usb=pyusb"
        " websocket=websocket-client whisper=openai-whisper win32api=pywin32 win32com=pywin32 wx=wxPython"
        " Xlib=python-xlib yaml=PyYAML zmq=pyzmq"
    )
)
# The box's Python may be older or newer than ours.
_STANDARD_MODULES = sys.stdlib_module_names | words(
    "__main__ aifc annotationlib asynchat asyncore audioop cgi cgitb compression crypt distutils imghdr imp lib2to3"
    " nntplib pipes smtpd sndhdr telnetlib test uu"
)
_NODE_MODULES = words(
    "assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain"
    " events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl"
    " stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib bun"
)


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in _STANDARD_MODULES


def distribution_of(module: str) -> str | None:
    """The distribution that provides a Python module. None for the standard library, and for what is no name."""
    parts = module.split(".")
    if is_standard(module) or not re.fullmatch(r"[A-Za-z]\w*", parts[0], re.ASCII):
        return None
    if parts[0] == "helse":  # The box's own client. A package of that name would be a stranger's.
        return None
    if parts[:2] == ["google", "cloud"] or parts[0] == "azure":
        return "-".join(parts[:3] if parts[1:2] in (["cloud"], ["storage"]) else parts[:2]).replace("_", "-").lower()
    return _DISTRIBUTIONS.get(".".join(parts[:2])) or _DISTRIBUTIONS.get(parts[0], parts[0].replace("_", "-"))


def npm_package_of(specifier: str) -> str | None:
    """The package that a JavaScript import names. None for Node's own modules, files and URLs."""
    match = re.match(r"(?:npm:)?((?:@[\w.-]+/)?\w[\w.-]*)(?:/|@|$)", specifier, re.ASCII)
    return match[1] if match and match[1] not in _NODE_MODULES else None


def package_key(requirement: str) -> str:
    """What two spellings of one package share: `Scikit_Learn>=1` and `scikit-learn` give the same key."""
    name = re.match(r"(?:npm:)?@?[\w./-]*", requirement.strip())
    return re.sub(r"[-_.]+", "-", name[0] if name else "").lower()
