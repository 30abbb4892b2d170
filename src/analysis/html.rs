//! The text that a reader of an HTML document sees.
//!
//! `html5gum` cuts the document as a browser does. Entities are read; tags, comments, scripts and
//! styles are left out. A block of text ends with a blank line, which no word or phrase crosses.

use std::convert::Infallible;

use html5gum::{Emitter, Error, State, Tokenizer};

use super::shifts::Shifts;
use crate::budget::Footprint;
use crate::interrupt;

/// Longer than the name of any element that [`Element::named`] knows.
const LONGEST_NAME: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Element {
    /// May stand inside a word.
    Inline,
    LineBreak,
    /// Parts the words around it. Any unknown element does.
    Apart,
    Block,
    /// Its content is code, which is read in this state up to its end tag.
    Code(State),
}

impl Element {
    fn named(name: &[u8]) -> Self {
        match name {
            b"a" | b"abbr" | b"b" | b"bdi" | b"bdo" | b"big" | b"cite" | b"code" | b"del"
            | b"dfn" | b"em" | b"font" | b"i" | b"ins" | b"kbd" | b"mark" | b"nobr" | b"s"
            | b"samp" | b"small" | b"span" | b"strike" | b"strong" | b"sub" | b"time" | b"tt"
            | b"u" | b"var" | b"wbr" => Self::Inline,
            b"br" => Self::LineBreak,
            b"address" | b"article" | b"aside" | b"blockquote" | b"body" | b"caption"
            | b"center" | b"dd" | b"details" | b"div" | b"dl" | b"dt" | b"fieldset"
            | b"figcaption" | b"figure" | b"footer" | b"form" | b"h1" | b"h2" | b"h3" | b"h4"
            | b"h5" | b"h6" | b"header" | b"hr" | b"li" | b"main" | b"nav" | b"ol" | b"option"
            | b"p" | b"pre" | b"section" | b"summary" | b"table" | b"td" | b"th" | b"title"
            | b"tr" | b"ul" => Self::Block,
            b"script" => Self::Code(State::ScriptData),
            b"style" => Self::Code(State::RawText),
            _ => Self::Apart,
        }
    }
}

/// A buffer for the visible text of one document.
#[derive(Default)]
pub struct Visible {
    bytes: Vec<u8>,
    pub shifts: Shifts,
}

#[inline]
pub fn has_markup(doc: &str) -> bool {
    memchr::memchr2(b'<', b'&', doc.as_bytes()).is_some()
}

impl Visible {
    /// The visible text of `doc`, and if `placed`, the way back from it.
    pub fn read(&mut self, doc: &str, placed: bool) -> (&str, &Shifts) {
        self.bytes.clear();
        self.shifts.clear();
        // A browser shows nothing of a tag or a comment that never ends. Here it is text.
        if let Some(unended) = self.read_from(doc, 0, State::Data, placed) {
            self.shifts.record(self.bytes.len(), unended);
            self.read_from(doc, unended, State::RcData, placed);
        }
        let text = simdutf8::basic::from_utf8(&self.bytes).expect("markup is cut out at ASCII");
        (text, &self.shifts)
    }

    /// Returns where markup starts that has not ended when the document does.
    fn read_from(&mut self, doc: &str, at: usize, state: State, placed: bool) -> Option<usize> {
        let mut open = None;
        let page = Page {
            doc,
            visible: self,
            placed,
            at,
            open: &mut open,
            name: Vec::with_capacity(LONGEST_NAME),
            is_start_tag: false,
            is_self_closing: false,
            code: None,
            steps: 0,
        };
        let mut tokenizer = Tokenizer::new_with_emitter(&doc[at..], page);
        tokenizer.set_state(state);
        let Ok(()) = tokenizer.finish();
        open
    }
}

/// Takes what the tokenizer finds.
struct Page<'a> {
    doc: &'a str,
    visible: &'a mut Visible,
    placed: bool,
    /// How much of the document has been read.
    at: usize,
    /// Where the markup that is being read starts.
    open: &'a mut Option<usize>,
    /// Of the tag that is being read.
    name: Vec<u8>,
    is_start_tag: bool,
    is_self_closing: bool,
    /// The script or style that is being passed over.
    code: Option<Element>,
    steps: usize,
}

impl Page<'_> {
    #[inline]
    fn begin_tag(&mut self, is_start_tag: bool) {
        self.name.clear();
        (self.is_start_tag, self.is_self_closing) = (is_start_tag, false);
    }

    #[inline]
    fn end_markup(&mut self) {
        // The tokenizer also ends a comment where the document ends.
        if self.doc.as_bytes()[..self.at.min(self.doc.len())].ends_with(b">") {
            *self.open = None;
            if self.placed {
                self.visible.shifts.record(self.visible.bytes.len(), self.at);
            }
        }
    }
}

/// Methods of [`Emitter`] for what gives no text.
macro_rules! ignore {
    ($($method:ident($($argument:ty)?)),*) => {
        $(#[inline] fn $method(&mut self $(, _: $argument)?) {})*
    };
}

impl Emitter for Page<'_> {
    type Token = Infallible;

    #[inline]
    fn move_position(&mut self, offset: isize) {
        self.at = self.at.wrapping_add_signed(offset);
        self.steps += 1;
        interrupt::check_every(self.steps);
    }

    #[inline]
    fn emit_string(&mut self, text: &[u8]) {
        *self.open = None;
        if self.code.is_some() {
            return;
        }
        // Most text is handed over where it lies, which tells its place exactly.
        let there = text.as_ptr().addr().wrapping_sub(self.doc.as_ptr().addr());
        if self.placed && there < self.doc.len() {
            self.visible.shifts.record(self.visible.bytes.len(), there);
        }
        self.visible.bytes.extend_from_slice(text);
        if self.placed && self.doc.as_bytes()[..self.at.min(self.doc.len())].ends_with(b";") {
            // That may have been an entity.
            self.visible.shifts.record(self.visible.bytes.len(), self.at);
        }
    }

    #[inline]
    fn start_open_tag(&mut self) {
        *self.open = self.code.is_none().then(|| self.doc.floor_char_boundary(self.at - 1));
    }

    #[inline]
    fn init_start_tag(&mut self) {
        self.begin_tag(true);
    }

    #[inline]
    fn init_end_tag(&mut self) {
        self.begin_tag(false);
    }

    #[inline]
    fn push_tag_name(&mut self, part: &[u8]) {
        self.name.extend(part.iter().take(LONGEST_NAME - self.name.len()));
    }

    #[inline]
    fn set_self_closing(&mut self) {
        self.is_self_closing = true;
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.code == Some(Element::named(&self.name))
    }

    #[inline]
    fn emit_current_tag(&mut self) -> Option<State> {
        let (element, text) = (Element::named(&self.name), &mut self.visible.bytes);
        match element {
            _ if text.is_empty() => {}
            Element::Inline => {}
            Element::LineBreak => text.push(b'\n'),
            Element::Apart | Element::Code(_)
                if text.last().is_some_and(u8::is_ascii_whitespace) => {}
            Element::Apart | Element::Code(_) => text.push(b' '),
            Element::Block => {
                text.truncate(text.len() - trailing_breaks(text));
                text.extend_from_slice(b"\n\n");
            }
        }
        self.end_markup();
        let state = match element {
            Element::Code(state) if self.is_start_tag && !self.is_self_closing => Some(state),
            _ => None,
        };
        self.code = state.map(Element::Code);
        state
    }

    fn emit_current_comment(&mut self) {
        self.end_markup();
    }

    fn emit_current_doctype(&mut self) {
        self.end_markup();
    }

    fn emit_current_processing_instruction(&mut self) {
        self.end_markup();
    }

    #[inline]
    fn should_emit_errors(&mut self) -> bool {
        false
    }

    #[inline]
    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    ignore! {
        set_last_start_tag(Option<&[u8]>), emit_eof(), emit_error(Error), init_comment(),
        push_comment(&[u8]), init_attribute(), push_attribute_name(&[u8]),
        push_attribute_value(&[u8]), init_doctype(), push_doctype_name(&[u8]), set_force_quirks(),
        set_doctype_public_identifier(&[u8]), set_doctype_system_identifier(&[u8]),
        push_doctype_public_identifier(&[u8]), push_doctype_system_identifier(&[u8]),
        init_processing_instruction(), push_processing_instruction_target(&[u8]),
        push_processing_instruction_data(&[u8])
    }
}

/// The white space at the end of `text`, which the blank line after a block takes the place of.
fn trailing_breaks(text: &[u8]) -> usize {
    text.len() - text.trim_ascii_end().len()
}

impl Footprint for Visible {
    #[inline]
    fn bytes(&self) -> usize {
        self.bytes.capacity() + self.shifts.bytes()
    }
}
