"""The worker's side of Pinion's protocol. docs/workers.md describes each step."""

import asyncio
import base64
import contextlib
import json
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import msgpack
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

Map = dict[str, Any]

VERSION = 1
ANNOUNCE_EVERY = 1.0
HEARTBEAT_EVERY = 2.0
REQUEST_TIMEOUT = 2.0
RETRY_AFTER = 0.25
# A longer result would need a parcel, which this worker reads but does not write.
MAX_RESULT = 200_000
CREATE_ONLY = {"Nats-Expected-Last-Subject-Sequence": "0"}
ALREADY_THERE = 10071

log = logging.getLogger("worker")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Map
    # It is given the checked arguments and the call, with its key and identity, and returns text
    # or a value to show as JSON. It must not block, or heartbeats stop: use asyncio.to_thread.
    run: Callable[[Map, Map], Awaitable[object]]
    timeout: float = 60.0

    def spec(self) -> Map:
        return {
            "name": self.name,
            "description": self.description,
            "schema": json.dumps(self.schema).encode(),
            "timeout": int(self.timeout * 1e9),
        }


def seal(body: Map) -> bytes:
    return msgpack.packb({"v": VERSION, "body": body})


def text_result(text: str, is_error: bool) -> Map:
    # A file's name can hold a lone surrogate, which MessagePack cannot.
    text = text.encode(errors="backslashreplace").decode()
    if len(text) > MAX_RESULT:
        text = text[:MAX_RESULT] + "\n[The rest was cut.]"
    return {"tool": {"content": [{"type": "text", "text": text}], "isError": is_error}}


class Worker:
    def __init__(self, nc: Client, pool: str, tools: list[Tool], slots: int = 8):
        self.nc, self.pool, self.slots = nc, pool, slots
        self.tools = {tool.name: tool for tool in tools}
        self.name = "python-" + secrets.token_hex(6)
        self.revision = time.time_ns() // 1000
        self.running: dict[tuple[str, str], asyncio.Future[str]] = {}

    async def serve(self, stopping: asyncio.Event) -> None:
        """Takes calls until stopping is set, and then finishes those in hand."""
        await self.nc.subscribe("agent.control.*", cb=self.on_signal)
        await self.nc.subscribe(f"agent.pools.{self.pool}.rollcall", cb=self.introduce)
        await self.introduce()
        slots = asyncio.gather(*(self.take_calls(stopping) for _ in range(self.slots)))
        while not stopping.is_set():
            await self.announce({})
            await asyncio.sleep(ANNOUNCE_EVERY)
        await self.announce({"leaving": True})
        await slots

    async def announce(self, more: Map) -> None:
        body = {"worker": self.name, "revision": self.revision, **more}
        await self.tell(f"agent.announce.{self.pool}", body)

    async def introduce(self, _: Msg | None = None) -> None:
        await self.announce({"catalogue": {"tools": [t.spec() for t in self.tools.values()]}})

    async def tell(self, subject: str, body: Map) -> None:
        with contextlib.suppress(NatsError):  # Whatever is only told is told again.
            await self.nc.publish(subject, seal(body))

    async def on_signal(self, msg: Msg) -> None:
        signal = await self.open(msg.data)
        work = self.running.get((signal["effect"]["session"], signal["effect"]["id"]))
        if work and signal.get("cancel"):
            work.cancel()

    async def take_calls(self, stopping: asyncio.Event) -> None:
        """Is one slot: it asks for a call only when it has none."""
        pull = f"$JS.API.CONSUMER.MSG.NEXT.PINION_TOOLS.{self.pool}"
        inbox = await self.nc.subscribe(self.nc.new_inbox())
        while not stopping.is_set():
            try:
                await self.nc.publish(pull, b'{"expires":1000000000}', reply=inbox.subject)
                msg = await inbox.next_msg(REQUEST_TIMEOUT)
                if msg.data:
                    await self.handle(msg)
                elif (msg.headers or {}).get("Status") != "408":
                    await asyncio.sleep(RETRY_AFTER)  # No orchestrator has made the queue yet.
            except (NatsError, LookupError, ValueError) as error:
                log.warning("call not taken: %r", error)
                await asyncio.sleep(RETRY_AFTER)

    async def handle(self, msg: Msg) -> None:
        call = await self.open(msg.data)
        tool = self.tools.get(call["tool"])
        if tool is None:
            await msg.nak(RETRY_AFTER)
            return
        began = time.time()
        won = time.time() * 1000 <= call["notAfter"] and await self.claim(call)
        with contextlib.suppress(NatsError):  # The claim stops a second delivery.
            await msg.ack()
        if won and time.time() * 1000 <= call["notAfter"]:
            heartbeat = asyncio.create_task(self.beat(call))
            try:
                # After a slow claim, the model may have been told to see what the call did.
                slow = time.time() - began > 2 * HEARTBEAT_EVERY
                started = time.monotonic_ns()
                result: Map = {"cancelled": True} if slow else await self.invoke(tool, call)
                result["took"] = time.monotonic_ns() - started
                await self.deliver(call["effect"], result)
            finally:
                heartbeat.cancel()

    async def claim(self, call: Map) -> bool:
        """Tries until it knows, since a write that got no answer may have been stored."""
        subject, stream = call["claimSubject"], call["claimStream"]
        mine = {"executor": self.name, "nonce": secrets.token_hex(12)}
        while True:
            with contextlib.suppress(NatsError, LookupError):
                if await self.create(subject, mine):
                    return True
                return await self.open(await self.read(stream, subject)) == mine
            await asyncio.sleep(RETRY_AFTER)

    async def invoke(self, tool: Tool, call: Map) -> Map:
        async def run() -> str:
            value = await tool.run(json.loads(call["args"]), call)
            return value if isinstance(value, str) else json.dumps(value, default=str)

        key = (call["effect"]["session"], call["effect"]["id"])
        work = self.running[key] = asyncio.ensure_future(run())
        await asyncio.wait([work], timeout=tool.timeout)
        del self.running[key]
        if not work.done():
            work.cancel()
            return text_result(f"{tool.name} timed out. Its outcome is unknown.", True)
        if work.cancelled():
            return text_result(f"{tool.name} was aborted.", True)
        if error := work.exception():
            return text_result(f"{tool.name} failed: {error!r}", True)
        return text_result(work.result(), False)

    async def beat(self, call: Map) -> None:
        report = {"effect": call["effect"], "executor": self.name}
        # A user's next call may wait to hear that this one has left the queue.
        if not call.get("identity", {}).get("user"):
            await asyncio.sleep(HEARTBEAT_EVERY)
        while True:
            await self.tell(f"agent.session.{call['effect']['session']}.tool", report)
            await asyncio.sleep(HEARTBEAT_EVERY)

    async def deliver(self, effect: Map, result: Map) -> None:
        """Returns once an owner has stored the result, or it is parked for the next one."""
        report = {"effect": effect, "executor": self.name, "result": result}
        while True:
            with contextlib.suppress(NatsError):
                owner = f"agent.session.{effect['session']}.tool"
                await self.nc.request(owner, seal(report), REQUEST_TIMEOUT)
                return
            with contextlib.suppress(NatsError, LookupError):
                await self.create(f"agent.parked.tool.{effect['session']}.{effect['id']}", report)
                return
            await asyncio.sleep(RETRY_AFTER)

    async def create(self, subject: str, body: Map) -> bool:
        """Stores the first message of a subject, or says that there is one already."""
        reply = await self.nc.request(subject, seal(body), REQUEST_TIMEOUT, headers=CREATE_ONLY)
        error = json.loads(reply.data).get("error")
        if error and error.get("err_code") != ALREADY_THERE:
            raise LookupError(error)
        return not error

    async def read(self, stream: str, subject: str) -> bytes:
        """Asks the stream's leader, since a replica may be behind."""
        query = json.dumps({"last_by_subj": subject}).encode()
        reply = await self.nc.request(f"$JS.API.STREAM.MSG.GET.{stream}", query, REQUEST_TIMEOUT)
        return base64.b64decode(json.loads(reply.data)["message"]["data"])

    async def open(self, data: bytes) -> Map:
        message: Map = msgpack.unpackb(data)
        if parcel := message.get("parcel"):
            chunks = [
                await self.read("PINION_PARCELS_TOOL", f"agent.parcels.tool.{parcel['name']}.{i}")
                for i in range(parcel["chunks"])
            ]
            message = msgpack.unpackb(b"".join(chunks))
        if message["v"] > VERSION:
            raise ValueError("the message is for a newer worker")
        body: Map = message.get("body", {})
        return body
