"""The worker that turns text into tokens and back, with Hugging Face's library."""

from __future__ import annotations

import struct

from tokenizers import Tokenizer

from assay.worker.wire import Failure, Message


class Tokenizing:
    def __init__(self, hello: Message) -> None:
        try:
            self.tokenizer = Tokenizer.from_str(hello.text("tokenizer"))
        except Exception as error:  # The library has no class for its errors.
            raise Failure("usage", f"it is no tokenizer.json: {error}") from error
        self.tokenizer.no_padding()

    def answer(self, request: Message, reply: Message) -> None:
        longest = int(request.text("longest") or 0)
        if longest:
            self.tokenizer.enable_truncation(longest)
        else:
            self.tokenizer.no_truncation()
        for each in request.all("text"):
            ids = self.tokenizer.encode(bytes(each).decode(errors="replace")).ids
            reply.add("tokens", struct.pack(f"<{len(ids)}q", *ids))
        for each in request.all("tokens"):
            reply.add("text", self.tokenizer.decode([token for (token,) in struct.iter_unpack("<q", each)]))
