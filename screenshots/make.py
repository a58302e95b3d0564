#!/usr/bin/env python3
"""Take the README's screenshots of the real program, on made-up histories.

    screenshots/make.py target/release/everywhere [NAME...]

Needs tmux, fontconfig, the fonts JetBrains Mono and DejaVu Sans Mono, a Japanese font, and `pip install pillow pyte`.
"""

import functools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import blame_scene
import pyte
from PIL import Image, ImageDraw, ImageFont

SIZE, CELL, MARGIN = 25, (15, 33), 28
INKS = {"dark": ("#d5d9e2", "#16181d"), "light": ("#22252c", "#ffffff")}
# Drawn as shapes, since a font's own leave gaps between rows: left, top, right, bottom as shares of a cell.
ACROSS, DOWN = (0.0, 0.48, 1.0, 0.52), (0.45, 0.0, 0.55, 1.0)
SHAPES = {
    "─": [ACROSS],
    "│": [DOWN],
    "┼": [ACROSS, DOWN],
    "┬": [ACROSS, (0.45, 0.5, 0.55, 1.0)],
    "┃": [(0.4, 0.0, 0.6, 1.0)],
    "▌": [(0.0, 0.0, 0.5, 1.0)],
    "▐": [(0.5, 0.0, 1.0, 1.0)],
    "▎": [(0.0, 0.0, 0.25, 1.0)],
}


@dataclass
class Shot:
    name: str
    keys: list[str]
    theme: str = "dark"
    columns: int = 136
    rows: int = 34
    arguments: str = "--demo"


SHOTS = [
    Shot("search", ["refresh token", "Tab", "g", "j", "j", "j", "j", "j", "j", "j", "Enter", "Escape"]),
    Shot("status", [], columns=80, rows=24),
    Shot("reader", ["race", "Tab", "f", "/", "vitest run", "Enter", "/", "Escape", "G"], "light", 104, 38),
    Shot("resume", ["Right", "Down", "Down", "Enter"], rows=26),
    Shot("blame", [], columns=124, rows=39, arguments=f"blame {blame_scene.PATH}:9"),
]


@functools.cache
def font(pattern: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(subprocess.check_output(["fc-match", "-f", "%{file}", pattern], text=True), SIZE)


def font_for(character: str, bold: bool, italic: bool) -> ImageFont.FreeTypeFont:
    style = ":bold" * bold + ":italic" * italic
    return font(f"JetBrains Mono,DejaVu Sans Mono{style}:charset={ord(character[0]):x}")


def paint(captured: str, shot: Shot) -> Image.Image:
    screen = pyte.Screen(shot.columns, shot.rows)
    pyte.Stream(screen).feed(captured.rstrip("\n").replace("\n", "\r\n"))
    (ink, paper), (width, height) = INKS[shot.theme], CELL
    image = Image.new("RGBA", (shot.columns * width + 2 * MARGIN, shot.rows * height + 2 * MARGIN))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 18, paper, "#80808060", 2)
    for row in range(shot.rows):
        # From the right, so that a wide character is not painted over by its second cell.
        for column in reversed(range(shot.columns)):
            cell, x, y = screen.buffer[row][column], MARGIN + column * width, MARGIN + row * height
            front = ink if cell.fg == "default" else f"#{cell.fg}"
            back = paper if cell.bg == "default" else f"#{cell.bg}"
            front, back = (back, front) if cell.reverse else (front, back)
            draw.rectangle((x, y, x + width - 1, y + height - 1), back)
            for left, top, right, bottom in SHAPES.get(cell.data, []):
                draw.rectangle((x + left * width, y + top * height, x + right * width, y + bottom * height), front)
            if cell.data.strip() and cell.data not in SHAPES:
                draw.text((x, y + height - 8), cell.data, front, font_for(cell.data, cell.bold, cell.italics), "ls")
    return image


def capture(binary: str, shot: Shot) -> str:
    with tempfile.TemporaryDirectory() as home:
        blame_scene.create(Path(home))
        variables = {"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}

        def tmux(*arguments: str) -> str:
            return subprocess.check_output(["tmux", "-S", f"{home}/tmux", *arguments], text=True, env=variables)

        command = f"COLORTERM=truecolor EVERYWHERE_THEME={shot.theme} {shlex.quote(binary)} {shot.arguments}"
        tmux("new-session", "-d", "-c", home, "-x", str(shot.columns), "-y", str(shot.rows), command)
        try:
            time.sleep(0.7)
            for key in shot.keys:
                tmux("send-keys", key)
                time.sleep(0.15)
            time.sleep(0.7)
            return tmux("capture-pane", "-p", "-e", "-N")
        finally:
            tmux("send-keys", "C-c")
            time.sleep(0.2)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    names = sys.argv[2:]
    for shot in SHOTS:
        if names and shot.name not in names:
            continue
        image = paint(capture(os.path.abspath(sys.argv[1]), shot), shot)
        image.save(Path(__file__).with_name(f"{shot.name}.png"), optimize=True)


if __name__ == "__main__":
    main()
