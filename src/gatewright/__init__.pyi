# What `gatewright` exports. Type checkers read this file, and so does __init__.py, to import each name on first use.
from .agents import Agent as Agent
from .agents import Proposal as Proposal
from .agents import Turn as Turn
from .api.campaigns import bench as bench
from .api.campaigns import write_suite as write_suite
from .api.equivalence import equiv as equiv
from .api.grading import grade as grade
from .api.harnesses import check as check
from .api.harnesses import compile_harness as compile_harness
from .api.harnesses import init as init
from .api.reports import write_report as write_report
from .api.runs import apply as apply
from .api.runs import resume as resume
from .api.runs import run as run
from .api.testbenches import write_testbench as write_testbench
from .api.tools import install_tools as install_tools
from .api.traces import clean as clean
from .api.traces import export as export
from .api.traces import list_runs as list_runs
from .api.traces import log as log
from .api.traces import replay as replay
from .api.traces import show as show
from .gate import Evidence as Evidence
from .gate import Finding as Finding
from .gate import Verdict as Verdict
from .suites import Summary as Summary
from .tools import GatewrightError as GatewrightError
from .tools import InputError as InputError
from .tools import ToolError as ToolError
from .trace import Attempt as Attempt
from .trace import Result as Result
from .trace import Status as Status

__version__: str
