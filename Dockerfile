FROM python:3.11-slim

COPY pyproject.toml README.md /source/
COPY core /source/core
COPY solvers /source/solvers
COPY server /source/server
COPY client /source/client
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && useradd --create-home romcert \
    && install --directory --owner romcert /data

USER romcert
WORKDIR /home/romcert
CMD ["romcert", "--help"]
