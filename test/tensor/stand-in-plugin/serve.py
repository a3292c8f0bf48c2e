"""Compiles and runs StableHLO on jaxlib's CPU client for plugin.c. Messages are a 64-bit length and that many bytes."""

import functools
import re
import signal
import struct
import sys

import jax
import numpy as np
from jax.extend.backend import get_backend
from jaxlib import _jax


def receive_message():
    length = sys.stdin.buffer.read(8)
    if not length:
        sys.exit()
    return sys.stdin.buffer.read(struct.unpack("Q", length)[0])


def send_messages(*messages):
    for message in messages:
        sys.stdout.buffer.write(struct.pack("Q", len(message)) + message)
    sys.stdout.buffer.flush()


@functools.cache
def compile_module(code):
    backend = get_backend()
    return backend.compile_and_load(code, _jax.DeviceList(tuple(backend.devices()[:1])), _jax.CompileOptions())


def execute_module(code, buffers):
    parameters = re.findall(r"%arg\d+: tensor<((?:\d+x)*)(f32|ui8)>( \{tf.aliasing_output)?", code)
    inputs = [
        jax.device_put(np.frombuffer(data, "f4" if kind == "f32" else "u1").reshape([int(n) for n in dims.split("x")[:-1]]))
        for data, (dims, kind, _) in zip(buffers, parameters, strict=True)
    ]
    outputs = [np.asarray(output).tobytes() for output in compile_module(code).execute(inputs)]
    return [bytes(bool(donated) for *_, donated in parameters), struct.pack("Q", len(outputs)), *outputs]


signal.signal(signal.SIGINT, signal.SIG_IGN)
while True:
    request, program = receive_message(), receive_message().decode()
    arguments = [receive_message() for _ in range(struct.unpack("Q", receive_message())[0])] if request == b"execute" else None
    try:
        compile_module(program)
        send_messages(b"", *([] if arguments is None else execute_module(program, arguments)))
    except (RuntimeError, ValueError) as error:
        send_messages(str(error).encode())
