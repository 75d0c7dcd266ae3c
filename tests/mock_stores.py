"""Object stores on loopback, for the real s3fs and gcsfs, and a plain one for fsspec alone."""

import contextlib
import itertools
import json
import logging
import threading
from urllib.parse import unquote

import fsspec
import pytest
from fsspec.spec import AbstractBufferedFile

BUCKET = "bucket"


class Served:
    """A store. `on_change(send)` stands in for each request that changes it, and calls `send`."""

    def __init__(self, scheme):
        self.scheme, self.on_change, self.is_refusing, self.received = scheme, None, False, 0

    def serve(self, application):
        from werkzeug import Response, serving

        def watched(environ, start_response):
            def send():
                reply.append(Response.from_app(application, environ, buffered=True))

            reply = []
            self.received += int(environ.get("CONTENT_LENGTH") or 0)
            if not self.is_refusing:
                is_watched = self.on_change and environ["REQUEST_METHOD"] not in ("GET", "HEAD")
                self.on_change(send) if is_watched else send()
            refusal = Response("<Error><Code>AccessDenied</Code></Error>", 403)
            return (reply[0] if reply else refusal)(environ, start_response)

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = serving.make_server("127.0.0.1", 0, watched, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.port}"


@contextlib.contextmanager
def _configured(store, variables, **options):
    """Only mock credentials, here and in child processes, so nothing asks a metadata host."""
    with pytest.MonkeyPatch.context() as patch:
        variables |= {"NO_PROXY": "127.0.0.1,localhost", "no_proxy": "127.0.0.1,localhost"}
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.setenv(f"FSSPEC_{store.scheme.upper()}", json.dumps(options))
        patch.setitem(fsspec.config.conf, store.scheme, options)
        yield store
    store._server.shutdown()


def s3():
    for needed in ("s3fs", "flask", "flask_cors"):
        pytest.importorskip(needed)
    moto = pytest.importorskip("moto.moto_server.werkzeug_app")
    application = moto.create_backend_app("s3")
    assert application.test_client().put(f"/{BUCKET}").status_code == 200
    store = Served("s3")
    store.serve(application)
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "mock",
        "AWS_SECRET_ACCESS_KEY": "mock",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    return _configured(store, variables, endpoint_url=store.url)


@contextlib.contextmanager
def gcs():
    pytest.importorskip("werkzeug")
    store = Served("gs")
    store.serve(_CloudStorage())
    # The second keeps gcsfs from asking for the bucket's kind over gRPC, which the mock lacks.
    variables = {"STORAGE_EMULATOR_HOST": store.url, "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}
    with _configured(store, variables, token="anon", project="mock"):
        pytest.importorskip("gcsfs")
        yield store


class _CloudStorage:
    """As much of Google Cloud Storage's JSON API as gcsfs needs here."""

    def __init__(self):
        self._objects, self._uploads, self._numbers = {}, {}, itertools.count(1)

    def __call__(self, environ, start_response):
        from werkzeug import Request, Response

        request = Request(environ)
        parts = [unquote(part) for part in environ["RAW_URI"].partition("?")[0].split("/")]
        try:
            reply = self._answer(request, parts[1], *parts[parts.index("b") + 1 :])
        except KeyError:
            reply = "", 404
        reply = Response(json.dumps(reply)) if isinstance(reply, dict) else Response(*reply)
        return reply(environ, start_response)

    def _answer(self, request, service, bucket, _=None, name=None, *onward):
        if bucket != BUCKET:
            raise KeyError(bucket)
        if service == "upload":
            return self._upload(request)
        if name is None:
            return self._list(**request.args) if _ else {"name": bucket}
        content = self._objects[name][0]
        if service == "download":
            span = request.range.range_for_length(len(content)) if request.range else (0, None)
            return (content[slice(*span)], 200) if span else ("not satisfiable", 416)
        if onward:
            return {"done": True, "resource": self._put(onward[-1], content)}
        if request.method == "DELETE":
            del self._objects[name]
            return "", 204
        return self._objects[name][1]

    def _put(self, name, content):
        details = {"name": name, "bucket": BUCKET, "size": str(len(content))}
        details |= {"generation": str(next(self._numbers)), "updated": "2100-01-01T00:00:00.000Z"}
        self._objects[name] = content, details
        return details

    def _list(self, prefix="", delimiter="", **_):
        items, folders = [], set()
        for name, (_, details) in sorted(self._objects.copy().items()):
            if name.startswith(prefix):
                head, is_deeper, _ = name[len(prefix) :].partition(delimiter or "\0")
                folders.add(f"{prefix}{head}/") if is_deeper else items.append(details)
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}

    def _upload(self, request):
        if request.args.get("uploadType") == "multipart":
            boundary = b"\n--" + request.mimetype_params["boundary"].encode()
            details, content = (p.partition(b"\n\n")[2] for p in request.data.split(boundary)[:2])
            return self._put(json.loads(details)["name"], content)
        if (number := request.args.get("upload_id")) is None:
            number = str(next(self._numbers))
            self._uploads[number] = json.loads(request.get_data())["name"], bytearray()
            return "", 200, {"Location": f"{request.base_url}?upload_id={number}"}
        name, content = self._uploads[number]
        if request.method == "DELETE":
            del self._uploads[number]
            return "", 499
        content += request.get_data()
        if request.headers["Content-Range"].endswith("/*"):
            return "", 308, {"Range": f"bytes=0-{len(content) - 1}"}
        return self._put(name, bytes(content))


def plain():
    """Flat and in memory, with listings that it remembers, no appending, and fsspec's defaults."""
    store, objects = Served("plain"), {}

    def ask(change=None):
        done = []
        if not store.is_refusing:
            watch = store.on_change if change and store.on_change else lambda send: send()
            watch(lambda: done.append(change and change()))
        if not done:
            raise PermissionError("refused")

    class File(AbstractBufferedFile):
        def _upload_chunk(self, final=False):
            if final:
                store.received += self.buffer.tell()
                ask(lambda: objects.update({self.path: self.buffer.getvalue()}))
            return False

        def _fetch_range(self, start, end):
            return self.fs.content(self.path)[start:end]

    class Plain(fsspec.AbstractFileSystem):
        protocol = "plain"

        def ls(self, path, detail=True, **options):
            ask()
            path = self._strip_protocol(path)
            if path not in self.dircache:
                found = {}
                for name, content in objects.copy().items():
                    if f"{name}/".startswith(f"{path}/".lstrip("/")):
                        entry = "/".join(name.split("/")[: path.count("/") + 1 + bool(path)])
                        kind = "file" if entry == name else "directory"
                        found[entry] = {"type": kind, "size": len(content), "etag": hash(content)}
                if not found:
                    raise FileNotFoundError(path)
                self.dircache[path] = [{"name": name, **rest} for name, rest in found.items()]
            return [entry if detail else entry["name"] for entry in self.dircache[path]]

        def content(self, path):
            ask()
            if (content := objects.get(path)) is None:
                raise FileNotFoundError(path)
            return content

        def cp_file(self, source, target, **options):
            content = self.content(source)
            ask(lambda: objects.update({target: content}))

        def _rm(self, path):
            ask(lambda: objects.pop(path, None))

        def _open(self, path, mode="rb", **options):
            return File(self, path, mode)

    fsspec.register_implementation("plain", Plain, clobber=True)
    store.objects = objects
    return contextlib.nullcontext(store)
