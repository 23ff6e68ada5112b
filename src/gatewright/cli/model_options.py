"""The options of the commands that may ask a language model."""

from argparse import ArgumentParser


def model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", default="", metavar="NAME", help="provider:name, or a name on the --base-url server")
    parser.add_argument("--base-url", default="", metavar="URL", help="an OpenAI-compatible Chat Completions server")
    parser.add_argument(
        "--effort", default="", metavar="LEVEL", help="reasoning effort: off, minimal, low, medium, high, xhigh or max"
    )
