import subprocess
import sys
from pathlib import Path


def test_the_demo_shows_the_message_the_receipt_and_the_trace():
    demo = Path(__file__).parents[1] / "examples/demo.py"
    shown = subprocess.run([sys.executable, demo], capture_output=True, text=True, check=True, timeout=300).stdout
    for part in ("bao: ⏰ Reminder: take the pill", "lastRunRef", "any.chat_send", "The replay matches"):
        assert part in shown
