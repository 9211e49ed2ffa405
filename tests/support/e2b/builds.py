"""The stand-in's templates. Their steps really run, in a machine whose files become a layer under later ones."""

import asyncio
import base64
import io
import json
import posixpath
import re
import tarfile
import uuid
from dataclasses import dataclass, field

import docker
from aiohttp import web

from tests.support.e2b.account import ENVD_VERSION, new_id, now, page_of, refusal
from tests.support.e2b.relay import ACCOUNT

LOG_PAGE = 100


class StepFailed(Exception):
    pass


@dataclass
class Template:
    """A template as one of its builds made it."""

    name: str
    order: dict
    id: str = field(default_factory=new_id)
    build_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    created_at: str = field(default_factory=lambda: now().isoformat())
    status: str = "waiting"
    image: str = ""
    steps: list = field(default_factory=list)
    log: list = field(default_factory=list)
    reason: str = ""
    task: object = None

    def to_json(self):
        return {
            **dict.fromkeys(("createdAt", "updatedAt"), self.created_at),
            **dict.fromkeys(("createdBy", "lastSpawnedAt")),
            "templateID": self.id,
            "buildID": self.build_id,
            "cpuCount": self.order.get("cpuCount", 2),
            "memoryMB": self.order.get("memoryMB", 1024),
            "diskSizeMB": 1024,
            "public": False,
            "aliases": [self.name],
            "names": [f"team/{self.name}"],
            "tags": ["default"],
            "spawnCount": 0,
            "buildCount": 1,
            "envdVersion": ENVD_VERSION,
            "buildStatus": self.status,
        }

    def say(self, text):
        self.log += [{"timestamp": now().isoformat(), "level": "info", "message": line} for line in text.splitlines()]


class Builds:
    def __init__(self, machines):
        self._machines = machines
        self._uploads = {}
        self._tasks = []

    def routes(self):
        return [
            web.post("/v3/templates", self._request),
            web.get("/v2/templates", self._list),
            web.get("/templates/{template}/builds", self._list_builds),
            web.get("/templates/{template}/files/{hash}", self._offer_upload),
            web.put("/uploads/{hash}", self._take_upload),
            web.post("/v2/templates/{template}/builds/{build}", self._begin),
            web.get("/templates/{template}/builds/{build}/status", self._report),
            web.delete("/templates/{template}", self._delete),
        ]

    async def close(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _request(self, request):
        account, order = request[ACCOUNT], await request.json()
        template = Template(order["name"], order)
        if earlier := account.templates.get(template.name):
            template.id = earlier.id
            if earlier.status in ("waiting", "building"):
                earlier.status, earlier.reason = (
                    "error",
                    "The build was canceled because it was superseded by a newer one.",
                )
                if earlier.task:
                    earlier.task.cancel()
        account.templates[template.name] = template
        account.builds.append(template)
        return web.json_response(template.to_json(), status=202)

    async def _list(self, request):
        account = request[ACCOUNT]
        ready = {build.id: build.build_id for build in account.builds if build.status == "ready"}
        listed = [
            one.to_json() | {"buildID": ready.get(one.id, str(uuid.UUID(int=0)))} for one in account.templates.values()
        ]
        return page_of(request, listed, account.page_size)

    async def _list_builds(self, request):
        account, wanted = request[ACCOUNT], request.match_info["template"]
        builds = [one.to_json() | {"status": one.status} for one in account.builds if wanted in (one.id, one.name)]
        return page_of(request, builds[::-1], account.page_size) if builds else refusal(404, "template not found")

    async def _offer_upload(self, request):
        name = request.match_info["hash"]
        offer = {"present": name in self._uploads, "url": f"{request.url.origin()}/uploads/{name}"}
        return web.json_response(offer, status=201)

    async def _take_upload(self, request):
        self._uploads[request.match_info["hash"]] = await request.read()
        return web.Response()

    async def _begin(self, request):
        template, recipe = _named(request), await request.json()
        template.status, template.image, template.steps = "building", recipe["fromImage"], recipe["steps"]
        if request[ACCOUNT].begins_builds:
            template.task = asyncio.create_task(self._build(template))
            self._tasks.append(template.task)
        return web.Response(status=202)

    async def _report(self, request):
        template, start = _named(request), int(request.query.get("logsOffset", 0))
        report = {"status": template.status, "logs": [], "logEntries": template.log[start : start + LOG_PAGE]}
        reason = {"reason": {"message": template.reason}} if template.reason else {}
        return web.json_response(template.to_json() | report | reason)

    async def _delete(self, request):
        if not (template := _named(request)):
            return refusal(404, "template not found")
        del request[ACCOUNT].templates[template.name]
        return web.Response(status=204)

    async def _build(self, template):
        template.say(f"FROM {template.image}")
        try:
            machine = await self._machines.start(template.build_id, template.image, is_build=True)
            try:
                await self._take_steps(template, machine)
            finally:
                await machine.stop()
        except (StepFailed, docker.errors.ImageNotFound) as error:
            template.status, template.reason = "error", str(error)
        else:
            template.status = "ready"

    async def _take_steps(self, template, machine):
        # As at E2B, `envs` lasts only for the build, and the value of an ENV is worked out without it.
        user, folder, envs = "root", "/", await asyncio.to_thread(self._machines.environment_of, template.image)

        async def run(script, user, *arguments, cwd=None, envs=envs):
            process = {
                "cmd": "/bin/bash",
                "args": ["-l", "-c", script, "-", *arguments],
                "envs": envs,
                "cwd": cwd or folder,
            }
            printed, ending = "", {}
            async for line in machine.call("Start", {"process": process, "stdin": False}, user):
                event = json.loads(line).get("event", {})
                for text in (base64.b64decode(data).decode() for data in event.get("data", {}).values()):
                    printed += text
                    template.say("" if arguments else text)
                ending = event.get("end", ending)
            if ending.get("exitCode") != 0:
                raise StepFailed(f"failed to run command '{script}': {ending.get('status', line.decode())}")
            return printed

        for number, step in enumerate(template.steps, 1):
            kind, arguments = step["type"], step["args"]
            template.say(f"[builder {number}/{len(template.steps)}] {kind} {' '.join(arguments)}")
            if kind == "RUN":
                await run(arguments[0], arguments[1] if len(arguments) > 1 else user)
            elif kind == "USER":
                user = arguments[0]
            elif kind == "WORKDIR":
                await run('mkdir -p "$1"', "root", folder := posixpath.join(folder, arguments[0]), cwd="/")
            elif kind in ("ENV", "ARG"):
                for name, value in zip(arguments[::2], arguments[1::2], strict=True):
                    escaped = re.sub(r'[\\"`]|\$(?=\()', r"\\\g<0>", value)
                    envs[name] = await run(f'printf %s "{escaped}"', "root", name, envs={})
            else:
                target = posixpath.join(folder, await run(f'printf %s "{arguments[1]}"', "root", kind))
                for path, data in _copied(self._uploads[step["filesHash"]], arguments[0], target):
                    await machine.ask("Write", {"path": path, "data": base64.b64encode(data).decode()}, "root")


def _named(request):
    if build_id := request.match_info.get("build"):
        return next(build for build in request[ACCOUNT].builds if build.build_id == build_id)
    templates = request[ACCOUNT].templates.values()
    return next((template for template in templates if template.id == request.match_info["template"]), None)


def _copied(archive, source, target):
    source = posixpath.normpath(source)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for entry in filter(tarfile.TarInfo.isfile, tar):
            data = tar.extractfile(entry).read()
            if source == "." or entry.name.startswith(f"{source}/"):
                yield posixpath.join(target, posixpath.relpath(entry.name, source)), data
            else:
                is_folder = target.endswith(("/", "/."))
                yield (posixpath.join(target, posixpath.basename(entry.name)) if is_folder else target), data
