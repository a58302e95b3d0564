//! How each kind of block looks.

use std::ops::Range;

use ratatui::style::Style;

use super::blocks::{Block, Content, PieceKind};
use super::canvas::Canvas;
use super::markdown;
use super::transcript::{LoadedSession, Transcript, TurnPart};
use crate::features::present::diff::{self, Side};
use crate::features::present::{self, human};
use crate::model::session::{Call, Relation, ToolKind, Turn, TurnKind, text};
use crate::ui::tui::styled::Styled;

pub fn block(canvas: &mut Canvas, transcript: &Transcript, block: &Block) {
    let theme = canvas.theme;
    let indent = Styled::spaces(4);
    if block.gap {
        canvas.gap();
    }
    let arrow = Styled::new(if block.open == Some(true) { "▾ " } else { "▸ " }, theme.faint());
    if let Content::Branch(turns) = block.content {
        return divider(canvas, arrow.and(&present::other_branch(turns), theme.faint()));
    }
    let Some((document, turn, part)) = transcript.resolve(&block.target) else {
        return if matches!(block.content, Content::Record) {
            record(canvas, &transcript.main)
        } else {
            inherited(canvas, &transcript.main, arrow)
        };
    };
    match &block.content {
        Content::Inherited | Content::Branch(_) | Content::Record => {}
        Content::Summary => match part.call(turn) {
            Some(call) => call_line(canvas, transcript, document, call, arrow, block.open == Some(true)),
            None => summary_line(canvas, block, turn, part, arrow),
        },
        Content::More(lines) => {
            let more = Styled::spaces(2).then(&arrow).and(&human::count(*lines, "more line"), theme.faint());
            canvas.put(
                if turn.kind == TurnKind::Notice { more } else { more.padded(canvas.width()).on(theme.prompt()) },
                false,
            );
        }
        Content::Label(label) => {
            canvas.wrap(&indent, &indent, Styled::new(label, theme.faint().italic()), Style::new())
        }
        Content::Piece { text, range, kind } => {
            let piece = text[range.clone()].strip_suffix('\n').unwrap_or(&text[range.clone()]);
            match kind {
                PieceKind::Message => message(canvas, document, turn, text, range),
                PieceKind::Aside => {
                    let style = if part == TurnPart::Reasoning { theme.faint().italic() } else { Style::new() };
                    prose(canvas, indent.clone(), indent, text, range, style);
                }
                PieceKind::Command => {
                    let first = Styled::new(if range.start == 0 { " $" } else { "  " }, theme.faint());
                    let rest = Styled::spaces(2);
                    let [first, rest] = [first, rest].map(|mark| indent.clone().then(&mark.on(theme.code())));
                    canvas.code(&first, &rest, "sh", piece);
                }
                PieceKind::Code(language) => canvas.code(&indent, &indent, language, piece),
                PieceKind::Listing(path) => listing(canvas, &indent, path, piece),
                PieceKind::Diff(path) => changes(canvas, &indent, path, piece),
                PieceKind::Output => {
                    let failed = part.call(turn).is_some_and(|call| call.failed);
                    let edge = indent.and("│ ", if failed { theme.bad() } else { theme.rule() });
                    for line in piece.split('\n') {
                        canvas.wrap(&edge, &edge, Styled::new(line, Style::new()), Style::new());
                    }
                }
            }
        }
    }
}

/// Draws the one line that stands for reasoning, a report or a compaction.
fn summary_line(canvas: &mut Canvas, block: &Block, turn: &Turn, part: TurnPart, arrow: Styled) {
    let theme = canvas.theme;
    let start = Styled::spaces(2).then(&arrow);
    if part == TurnPart::Reasoning {
        let mut line = start.and("Thought ", theme.faint());
        if block.open != Some(true) {
            line.push(&text::one_line(&turn.reasoning, 200).replace("**", ""), theme.faint().italic());
        }
        canvas.put(line, false);
    } else if turn.kind == TurnKind::Report {
        let gist = text::one_line(turn.text.lines().next().unwrap_or_default(), 200);
        canvas.put(start.and("Report ", Style::new().bold()).and(&gist, theme.faint()), false);
    } else {
        let arrow = if block.open.is_some() { arrow } else { Styled::default() };
        divider(canvas, arrow.and("Context compacted", theme.warning()));
    }
}

fn divider(canvas: &mut Canvas, label: Styled) {
    let rule = canvas.theme.rule();
    let line = Styled::new("── ", rule).then(&label).and(" ", rule);
    canvas.put(line.clone().and(&"─".repeat(canvas.width().saturating_sub(line.width())), rule), false);
}

fn record(canvas: &mut Canvas, main: &LoadedSession) {
    const MAX_BYTES: usize = 8 << 10;
    let Some(summary) = &main.session.summary else { return };
    let theme = canvas.theme;
    let edge = Styled::new("┃ ", canvas.theme.good());
    let decisions: String = summary.decisions().map(|decision| format!("- {decision}\n")).collect();
    let whole = text::strip_controls(&format!("{}\n\n{decisions}", summary.text)).into_owned();
    markdown::draw(canvas, edge.clone(), edge.clone(), &whole[..whole.floor_char_boundary(MAX_BYTES)], Style::new());
    let tags: String =
        main.entry.saved().into_iter().flat_map(|saved| &saved.tags).map(|tag| format!("#{tag} ")).collect();
    canvas.wrap(&edge, &edge, Styled::new(&tags, theme.faint()), Style::new());
    canvas.gap();
}

fn inherited(canvas: &mut Canvas, main: &LoadedSession, arrow: Styled) {
    let about = &main.session.about;
    let how = if about.parent.is_some_and(|parent| parent.relation == Relation::Handoff) {
        "handed over"
    } else {
        "inherited"
    };
    divider(canvas, arrow.and(&format!("{} {how}", human::count(about.inherited.turns, "turn")), canvas.theme.faint()));
    canvas.gap();
}

fn message(canvas: &mut Canvas, document: &LoadedSession, turn: &Turn, text: &str, range: &Range<usize>) {
    let theme = canvas.theme;
    let (mark, style, fill) = match turn.kind {
        TurnKind::Reply => (Styled::new("● ", theme.agent(document.entry.agent)), Style::new(), Style::new()),
        TurnKind::Notice | TurnKind::Compaction | TurnKind::Report => {
            (Styled::new("· ", theme.faint()), theme.faint(), Style::new())
        }
        TurnKind::Shell => (Styled::new("! ", theme.warning()), Style::new(), theme.prompt()),
        _ => (Styled::new("❯ ", theme.accent().bold()), Style::new().bold(), theme.prompt()),
    };
    let rest = Styled::spaces(2).on(fill);
    let first = if range.start == 0 { mark.on(fill) } else { rest.clone() };
    if turn.kind == TurnKind::Reply {
        return prose(canvas, first, rest, text, range, style);
    }
    for (number, line) in text[range.clone()].lines().enumerate() {
        let is_printed = turn.kind == TurnKind::Shell && (number > 0 || range.start > 0);
        canvas.wrap(
            if number == 0 { &first } else { &rest },
            &rest,
            Styled::new(line, if is_printed { theme.faint() } else { style }),
            fill,
        );
    }
}

/// A piece of Markdown. One that starts inside a code block gets that block's fence again.
fn prose(canvas: &mut Canvas, first: Styled, rest: Styled, text: &str, range: &Range<usize>, style: Style) {
    let before = &text[..range.start];
    let starts_line = |at: &usize| before[..*at].trim_end_matches(' ').ends_with('\n') || *at == 0;
    let fences: Vec<usize> = memchr::memmem::find_iter(before.as_bytes(), "```").filter(starts_line).collect();
    let open = fences.last().filter(|_| fences.len() % 2 == 1).and_then(|at| before[*at..].lines().next());
    if open.is_none() && text[range.clone()].starts_with('\n') {
        canvas.put(rest.clone(), false);
    }
    let piece = open.map(|fence| format!("{}\n", &fence[..fence.floor_char_boundary(40)])).unwrap_or_default()
        + &text[range.clone()];
    markdown::draw(canvas, first, rest, &piece, style);
}

fn call_line(
    canvas: &mut Canvas,
    transcript: &Transcript,
    document: &LoadedSession,
    call: &Call,
    arrow: Styled,
    open: bool,
) {
    let theme = canvas.theme;
    let mut outcome = Styled::default();
    let (added, removed) = diff::totals(&call.changes());
    for (count, sign, style) in [(added, '+', theme.good()), (removed, '−', theme.bad())] {
        if count > 0 && !call.failed {
            outcome.push(&format!(" {sign}{count}"), style);
        }
    }
    if call.kind == ToolKind::Read
        && let Some(line @ 2..) = call.input.get("offset").and_then(|offset| offset.as_u64())
    {
        outcome.push(&format!("from line {line}"), theme.faint());
    }
    if let Some(subagent) = transcript.subagent(document, call) {
        outcome.push(&format!(" sub-agent, {}", human::count(subagent.entry.turns, "turn")), theme.faint());
    }
    if call.failed {
        outcome.push(&exit_code(call).map_or(" ✗ failed".to_owned(), |code| format!(" ✗ exit {code}")), theme.bad());
    }
    let name = text::one_line(call.name.strip_prefix("mcp__").unwrap_or(&call.name), 40).replace("__", ": ");
    let head = Styled::spaces(2).then(&arrow).and(&name, Style::new().bold()).and(" ", Style::new());
    let subject = text::one_line(&present::subject(&document.entry, call), 300);
    let mut subject = Styled::new(
        &subject,
        if matches!(call.kind, ToolKind::Shell | ToolKind::Script) { theme.inline_code() } else { theme.faint() },
    );
    let hit = !canvas.mark_hits(&mut subject).is_empty();
    let width = canvas.width().saturating_sub(head.width() + outcome.width() + 1);
    // The end of a path says more than its start.
    let subject = if call.files.len() == 1 && call.kind != ToolKind::Shell {
        subject.cut_start(width)
    } else {
        subject.cut(width)
    };
    let is_repeated = open && call.kind == ToolKind::Shell;
    canvas.put(head.then(&subject).and(" ", Style::new()).then(&outcome), hit && !is_repeated);
}

/// Finds a command's exit code. Agents put it before or after the output, each in its own words.
fn exit_code(call: &Call) -> Option<i64> {
    let output = call.output.as_ref()?.text();
    let mut lines = output.lines().take(5).chain(output.lines().rev().take(5));
    lines.find_map(|line| {
        let (words, code) = line.rsplit_once(' ')?;
        let words = words.trim_end_matches(':').to_lowercase();
        (words == "exit code" || words.ends_with("exited with code")).then(|| code.parse().ok()).flatten()
    })
}

/// Splits off a line number, in any of the ways that agents write one.
fn numbered(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(' ');
    let (number, rest) = line.split_at(line.find(|character: char| !character.is_ascii_digit()).unwrap_or(line.len()));
    let code = ["\t", "→", ": ", "| "]
        .iter()
        .find_map(|mark| rest.strip_prefix(mark))
        .or(["", ":", "|"].contains(&rest).then_some(""))?;
    (!number.is_empty()).then(|| (number.trim_start_matches('0'), code))
}

fn listing(canvas: &mut Canvas, indent: &Styled, path: &str, text: &str) {
    let lines: Vec<_> = text.split('\n').map(|line| (line, numbered(line))).collect();
    if lines.iter().filter(|(_, split)| split.is_some_and(|(_, code)| !code.is_empty())).count() * 4 < lines.len() {
        return canvas.code(indent, indent, path, text);
    }
    let theme = canvas.theme;
    let digits = lines.iter().filter_map(|(_, split)| Some(split.as_ref()?.0.len())).max().unwrap_or_default();
    let code: Vec<&str> = lines.iter().map(|(_, split)| split.map_or("", |(_, code)| code)).collect();
    let gutter = |number: &str| {
        indent.clone().then(&Styled::new(&format!(" {number:>digits$} "), theme.faint()).on(theme.code()))
    };
    for ((line, split), colored) in lines.iter().zip(canvas.colored(path, &code.join("\n"))) {
        let (number, text) = split.map_or(("", Styled::new(line, theme.faint())), |(number, _)| (number, colored));
        canvas.wrap_code(&gutter(number), &gutter(""), text, theme.code());
    }
}

fn changes(canvas: &mut Canvas, indent: &Styled, path: &str, text: &str) {
    let theme = canvas.theme;
    let lines: Vec<(Side, &str)> = text.split('\n').map(Side::split).collect();
    let code: Vec<&str> = lines.iter().map(|(side, code)| if *side == Side::Gap { "" } else { *code }).collect();
    for ((side, line), colored) in lines.iter().zip(canvas.colored(path, &code.join("\n"))) {
        let (sign, style, fill) = match side {
            Side::Added => (" + ", theme.good(), theme.added()),
            Side::Removed => (" - ", theme.bad(), theme.removed()),
            Side::Unchanged => ("   ", Style::new(), theme.code()),
            Side::Gap => (" ⋯ ", theme.faint(), theme.code()),
        };
        // With no background to tell the sides apart, the text has to.
        let text = if *side == Side::Gap || (fill == Style::new() && *side != Side::Unchanged) {
            Styled::new(line, style)
        } else {
            colored
        };
        let [first, rest] = [sign, "   "].map(|sign| indent.clone().then(&Styled::new(sign, style).on(fill)));
        canvas.wrap_code(&first, &rest, text, fill);
    }
}
