"""Keeps a vessel's name, which anyone can paint or send by AIS, from acting as markup or as a mention in a chat."""

import re
from dataclasses import replace
from typing import Any

from apprise import NotifyFormat

from edge.notify.message import Message

WITHOUT_MENTIONS = {"JSON", "XML", "Form", "E-Mail"}  # by apprise's names. They get the exact text
RENDERS_MARKDOWN = {"Discord", "Guilded", "Mattermost", "Stoat"}  # even in what apprise sends as plain text
MENTION = re.compile(r"(@|<(?=[!#]))")
MARKDOWN = re.compile(r"([\\_*\[\]~`<>#|]|^[-+])", re.MULTILINE)
ZERO_WIDTH_SPACE = "\u200b"


def as_plain_text(message: Message, service: Any) -> Message:
    """apprise itself escapes the text for the services that it sends HTML or Markdown to."""
    name = str(service.service_name)
    if name in WITHOUT_MENTIONS:
        return message
    needs_escapes = name in RENDERS_MARKDOWN and service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT

    def plain(text: str) -> str:
        text = MENTION.sub(rf"\1{ZERO_WIDTH_SPACE}", text)
        return MARKDOWN.sub(r"\\\1", text) if needs_escapes else text

    return replace(message, title=plain(message.title), body=plain(message.body))
