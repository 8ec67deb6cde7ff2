"""Uses the server through the official Python client: python client.py URL"""

import asyncio
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def exercise(mode: str) -> None:
    session = {"session": f"python-{mode}"}
    headers = {"Authorization": f"Bearer {os.environ['CASEBOOK_TOKEN']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http:
        transport = streamable_http_client(sys.argv[1], http_client=http)
        async with Client(transport, mode=mode) as client:
            assert "think" in [tool.name for tool in (await client.list_tools()).tools]
            thought = {"text": "The cart holds 6 * 7 = 42 items", **session}
            assert not (await client.call_tool("think", thought)).is_error
            recalled = await client.call_tool("recall", {"id": "t1", **session})
            assert "42 items" in recalled.content[0].text
            assert (await client.call_tool("recall", {"id": "t9", **session})).is_error
            assert "fix-bug" in [prompt.name for prompt in (await client.list_prompts()).prompts]
            prompt = await client.get_prompt("fix-bug", {"bug": "a wrong total"})
            assert "a wrong total" in prompt.messages[0].content.text
            print(f"python-{mode}: passed on {client.protocol_version}")


asyncio.run(exercise("legacy"))
asyncio.run(exercise("auto"))
