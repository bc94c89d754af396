"""Asks an Agno agent each argument in turn."""

import sys

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.anthropic import Claude


def weather(city: str, unit: str) -> str:
    """Gives the weather in a city."""
    return "Snow, 3 degrees below zero"


agent = Agent(
    model=Claude(id="claude-sonnet-5"),
    tools=[weather],
    db=InMemoryDb(),
    add_history_to_context=True,
    telemetry=False,
)
for question in sys.argv[1:]:
    agent.print_response(question, stream=True)
