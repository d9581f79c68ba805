"""A real nginx with TLS, under a private certificate authority."""

import re
import subprocess

from tests.support.processes import ROOT, free_port
from tests.support.programs import require

TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
TUNING = r"(client_max_body_size|proxy_(?!pass)\w+) .*;"


def certify(folder):
    """Write a certificate for localhost, as docs/deployment.md says. Return its authority's."""
    manual = (ROOT / "docs/deployment.md").read_text()
    (commands,) = re.findall(r"^```sh\n(openssl.*?)^```", manual, re.MULTILINE | re.DOTALL)
    require("openssl")
    script = commands.replace("romcert.example.org", "localhost")
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    return str(folder / "ca.crt")


def nginx(lab, certificates, coordinator=None, worker=None, idle=None, more=""):
    """The https URLs of the two, by the shipped configuration.

    With `idle`, it has that idle limit and nginx's defaults for all else.
    """
    text, urls = (ROOT / "deploy/nginx.conf").read_text(), []
    for upstream, outer, inner in (coordinator, 8643, 8600), (worker, 9443, 9001):
        port = free_port()
        text = text.replace(f"listen {outer} ", f"listen 127.0.0.1:{port} ")
        text = text.replace(f"http://127.0.0.1:{inner};", f"{upstream or coordinator or worker};")
        urls.append(f"https://localhost:{port}")
    text = text.replace("/etc/romcert", str(certificates))
    if idle:
        text = f"proxy_read_timeout {idle};\n{re.sub(TUNING, '', text)}"
    (folder := lab.folder / f"nginx-{len(lab.processes)}").mkdir()
    paths = "".join(f"{name}_temp_path {folder};" for name in TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log stderr notice; events {{}}\n"
        f"http {{ access_log off; {paths} {more}\n{text} }}"
    )
    lab.start([require("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], "nginx/").wait()
    return urls
