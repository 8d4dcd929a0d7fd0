import http.client
import json as jsonlib
import os
import queue
import random
import re
import ssl
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.cookies import SimpleCookie
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple, Union
from urllib.parse import parse_qsl, quote, urlencode, urljoin, urlsplit

NO_BODY: Any = object()
FRESH: Dict[str, str] = {}
RACER = threading.local()


class SetupError(Exception):
    """The script could not get as far as its check."""


class Response:
    def __init__(self, request: str, status: int, headers: Any, text: str, seconds: float) -> None:
        self.request, self.status, self.headers, self.text, self.seconds = request, status, headers, text, seconds
        self.ok = 200 <= status < 300
        try:
            self.json = jsonlib.loads(text)
        except ValueError:
            self.json = None

    def __str__(self) -> str:
        return f"{self.request} returned {self.status or 'no response'}: {self.text[:200]}"

    def get(self, *path: Union[str, int]) -> Any:
        """The value at a path in the JSON body, or None."""
        value = self.json
        for step in path:
            try:
                value = value[step]
            except (LookupError, TypeError):
                return None
        return value

    def cookie(self, name: str) -> Optional[str]:
        jar = SimpleCookie()
        for line in self.headers.get_all("set-cookie") or []:
            jar.load(line)
        return jar[name].coded_value if name in jar else None

    def location_id(self) -> str:
        return str(urlsplit(self.headers.get("location", "")).path.rstrip("/").rpartition("/")[2])

    def next_link(self) -> str:
        return next((it.partition(">")[0] for it in self.headers.get("link", "").split(",") if "next" in it), "")

    @staticmethod
    def parameter(name: str, link: Optional[str]) -> Optional[str]:
        return dict(parse_qsl((link or "").partition("?")[2])).get(name)

    def resembles(self, status: int, pattern: Any = NO_BODY) -> bool:
        return self.status == status and (pattern is NO_BODY or matches(self.json, pattern))


def matches(value: Any, pattern: Any) -> bool:
    """Whether a value has everything that the pattern has. `...` matches anything."""
    if isinstance(pattern, dict):
        return isinstance(value, dict) and all(matches(value.get(name), it) for name, it in pattern.items())
    if isinstance(pattern, list):
        return isinstance(value, list) and len(value) == len(pattern) and all(map(matches, value, pattern))
    return pattern is ... or bool(value == pattern)


def env(name: str, default: Optional[str] = None) -> str:
    value = os.environ.get(name, default)
    if value is None:
        raise SetupError(f"set the environment variable {name}")
    return value


def exchange(
    base_url: str,
    timeout: float,
    method: str,
    path: str,
    headers: Optional[Dict[str, Any]] = None,
    json: Any = NO_BODY,
    form: Any = None,
    data: Union[str, bytes, None] = None,
    certificate: Optional[str] = None,
    from_root: bool = False,
) -> Response:
    """Sends one request. It follows no redirect and uses no proxy. The status is 0 if no response came."""
    url = urlsplit(urljoin(base_url, path) if from_root else base_url.rstrip("/") + path)
    connection = http.client.HTTPConnection(url.netloc, timeout=timeout)
    if url.scheme == "https":
        context = ssl.create_default_context()
        if certificate:
            context.load_cert_chain(env(certificate + "CERT_FILE"), os.environ.get(certificate + "KEY_FILE"))
        connection = http.client.HTTPSConnection(url.netloc, timeout=timeout, context=context)
    if json is not NO_BODY:
        data, headers = jsonlib.dumps(json), {"content-type": "application/json", **(headers or {})}
    elif form is not None:
        data = urlencode(form)
    target, start = url.path + (f"?{url.query}" if url.query else ""), time.monotonic()
    request = f"{method} {url.path}"
    try:
        connection.connect()
    except OSError as error:
        raise SetupError(f"cannot connect to {url.netloc}: {error}") from error
    try:
        encoded = {name: str(value).encode() for name, value in (headers or {}).items()}
        parts: List[bytes] = []
        setattr(connection, "send", parts.append)
        connection.request(method, target, data.encode() if isinstance(data, str) else data, encoded)
        getattr(RACER, "hand_over", transmit)(connection.sock, b"".join(parts))
        reply = connection.getresponse()
        text = reply.read().decode(errors="replace")
        return Response(request, reply.status, reply.headers, text, time.monotonic() - start)
    except (OSError, http.client.HTTPException) as error:
        return Response(request, 0, http.client.HTTPMessage(), str(error), time.monotonic() - start)
    finally:
        connection.close()


def transmit(socket: Any, message: bytes) -> None:
    # A server may respond and hang up before it has read everything.
    with suppress(OSError):
        socket.sendall(message)


def must_succeed(response: Response) -> None:
    if not 200 <= response.status < 400:
        raise SetupError(f"a request that leads up to the check failed: {response}")


def must_be_logged_in(response: Response) -> None:
    if response.status == 401:
        raise SetupError(f"the credentials were rejected: {response}")


def required(value: Any, name: str) -> Any:
    if value is None:
        raise SetupError(f"a response that leads up to the check has no {name}")
    return value


def segment(value: Any) -> str:
    return quote(str(value), safe="")


def fresh(text: str) -> str:
    """A value of the same form that no earlier run has used. It is the same throughout one run."""
    if text not in FRESH:
        alphabets = ["0123456789", "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ"]
        letters, end = list(text), len(re.split(r"@|\.invalid|...=$", text)[0])
        for place in [it for it in range(1, end) if letters[it].isascii() and letters[it].isalnum()][-8:]:
            letters[place] = random.choice(next(it for it in alphabets if letters[place] in it))
        FRESH[text] = "".join(letters)
    return FRESH[text]


def values(items: Any, field: str) -> List[str]:
    """One field of each item of a list, as text."""
    return [str(it.get(field)) for it in items or [] if isinstance(it, dict)]


def item(items: Any, field: str, key: Any) -> Dict[str, Any]:
    """The item of a list that has this key, or an empty one."""
    return next((it for it in items or [] if isinstance(it, dict) and str(it.get(field)) == str(key)), {})


def pages_agree(whole: List[str], pages: List[List[str]]) -> bool:
    """Whether the pages hold each item of the list once, as far as they were read."""
    seen = [key for page in pages for key in page]
    reached_the_end = len(pages[-1]) < len(pages[0])
    return sorted(seen) == sorted(whole if reached_the_end else whole[: len(seen)])


def form_of(value: Any) -> str:
    return re.sub(r"[0-9A-Za-z]+", "x", str(value))


def together(*requests: Callable[[], Response], delays: Sequence[float] = ()) -> List[Response]:
    """Connects first, and then sends from one thread, since threads wake too far apart for a narrow race."""
    ready: "queue.Queue[Optional[Tuple[float, Any, bytes]]]" = queue.Queue()
    all_sent = threading.Event()

    def race(request: Callable[[], Response], delay: float) -> Response:
        def hand_over(socket: Any, message: bytes) -> None:
            ready.put((delay, socket, message))
            all_sent.wait()

        RACER.hand_over = hand_over
        try:
            return request()
        finally:
            # One that cannot connect must not keep the others waiting.
            ready.put(None)

    with ThreadPoolExecutor(len(requests)) as pool:
        responses = pool.map(race, requests, delays or [0.0] * len(requests))
        try:
            messages = sorted(filter(None, [ready.get() for _ in requests]), key=lambda it: it[0])
            # A thread that has just slept is less likely to lose its core between two sends.
            time.sleep(0.0002)
            start = time.perf_counter()
            for delay, socket, message in messages:
                while time.perf_counter() < start + delay:
                    pass
                transmit(socket, message)
        finally:
            all_sent.set()
        return list(responses)


def run_command(variable: str) -> None:
    if subprocess.run(env(variable), shell=True, check=False).returncode != 0:
        raise SetupError(f"{variable} failed")


def after_resets(count: int, least: int = 1) -> Iterator[int]:
    """Counts runs, with a reset between them. With no way to reset, there are only as many as are essential."""
    for number in range(count if "RESET_COMMAND" in os.environ else least):
        if number:
            run_command("RESET_COMMAND")
        yield number


def is_up(request: Callable[[], Response]) -> bool:
    time.sleep(0.5)
    try:
        return request().status != 0
    except SetupError:
        return False


def main(test: Callable[[], None]) -> None:
    try:
        test()
    except AssertionError as failure:
        print(f"FAILED: {failure}")
        sys.exit(1)
    except SetupError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(2)
    print("PASSED")
