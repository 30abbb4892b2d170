//! From typed operands to slots and the tree over them.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::patterns::{Patterns, Shape, has_digit, may_be_cut_otherwise};
use super::syntax::{self, Kind, Operand, Sign};
use super::{Clause, Form, Group, Node, Phrase, Role, Search, SearchSettings, Slot};
use crate::analysis::{
    Analyzer, Gap, Leniency, MOST_PARTS, Typed, fields, fuse_numbers, letter_meets_digit,
};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::query::Query;
use crate::scoring::Weighting;

const MAX_WORDS: usize = 1000;
const MAX_SYNONYM_WORDS: usize = 10_000;
/// A word may have one typing error from the first number of letters, and two from the second.
const LETTERS_FOR_ERRORS: [usize; 2] = [5, 9];

/// What the operators around some words make of them.
#[derive(Clone, Copy)]
struct Context {
    weight: f64,
    field: Option<u32>,
    is_excluded: bool,
    is_required: bool,
    /// Whether the words are there for a document that lacks the field, and were counted before.
    is_second_reading: bool,
}

/// The forms that operators give words.
#[derive(Clone, Copy, Default)]
struct Wishes {
    /// For the last word.
    prefix: bool,
    typos: bool,
    is_quoted: bool,
}

struct Compiler<'a> {
    settings: &'a SearchSettings,
    analyzer: &'a Analyzer,
    /// The words of each text that has synonyms, and those.
    synonyms: &'a [(Vec<Typed>, &'a [String])],
    share: u8,
    /// For a search that has no others.
    keeps_stop_words: bool,
    has_other_words: bool,
    words: usize,
    synonym_words: usize,
    patterns: Patterns,
    slots: Vec<Slot>,
    slot_ids: HashMap<Slot, u32>,
    phrases: Vec<Phrase>,
    fields: Vec<String>,
}

impl Search {
    /// `analyzer` is the one that the settings name.
    pub fn new(settings: &SearchSettings, analyzer: Rc<Analyzer>) -> Result<Self> {
        let weighting = Weighting::parse(&settings.weighting)?;
        if weighting.has_norm() {
            return Err(Error::bad_value(
                "weighting",
                "of a search must have no norm, as bm25 has none",
            ));
        }
        let (operands, share) = (syntax::parse(&settings.typed)?, settings.share()?);
        let synonyms = settings.synonyms.iter().map(|(text, others)| {
            interrupt::check();
            (analyzer.typed(text), others.all())
        });
        let synonyms: Vec<_> = synonyms.filter(|(words, _)| !words.is_empty()).collect();
        let compile = |keeps_stop_words| {
            let (patterns, slots, slot_ids, phrases, fields) = Default::default();
            let mut compiler = Compiler {
                settings,
                analyzer: &analyzer,
                synonyms: &synonyms,
                share,
                keeps_stop_words,
                has_other_words: false,
                words: 0,
                synonym_words: 0,
                patterns,
                slots,
                slot_ids,
                phrases,
                fields,
            };
            let context = Context {
                weight: 1.0,
                field: None,
                is_excluded: false,
                is_required: false,
                is_second_reading: false,
            };
            compiler.sequence(&operands, context).map(|root| (compiler, root))
        };
        let (Compiler { patterns, slots, phrases, fields, .. }, root) = match compile(false)? {
            (compiler, _) if !compiler.has_other_words => compile(true)?,
            compiled => compiled,
        };
        let grams = slots.iter().filter(|_| !analyzer.is_word_by_word());
        let grams = Query::of_terms(grams.filter_map(|slot| slot.term.as_deref()));
        Ok(Self { analyzer, weighting, patterns, slots, phrases, fields, root, grams })
    }
}

fn clause(role: Role, node: Node) -> Clause {
    Clause { role, node, when: None }
}

/// `None` if there is nothing in it that a document could have or lack.
fn group(mut clauses: Vec<Clause>, share: u8) -> Option<Node> {
    if let [Clause { role: Role::Required | Role::Optional, when: None, .. }] = clauses[..] {
        return clauses.pop().map(|only| only.node);
    }
    // Words are the quickest to rule a document out.
    clauses.sort_by_key(|clause| (clause.role, !matches!(clause.node, Node::Word { .. })));
    let has_conditions = clauses.iter().any(|clause| clause.role != Role::Extra);
    has_conditions.then_some(Node::Group(Group { clauses, share }))
}

/// The words near `text`, unless it may have no typing error.
fn typos_of(text: &str) -> Option<Shape> {
    let errors = LETTERS_FOR_ERRORS.iter().filter(|&&least| text.chars().count() >= least).count();
    (errors > 0 && !has_digit(text)).then(|| Shape::Typo(text.into(), errors))
}

/// The spellings of each few words that all join and have the one `at` this place, with its [`Form::part`].
fn runs_around(
    words: &[Typed],
    at: usize,
    joins: impl Fn(&[Typed]) -> bool,
) -> impl Iterator<Item = (Vec<&str>, [u16; 2])> {
    let starting = move |first: usize| {
        (at.max(first + 1) + 1..=words.len().min(first + MOST_PARTS)).map(move |end| first..end)
    };
    let runs = (at.saturating_sub(MOST_PARTS - 1)..=at).flat_map(starting);
    runs.filter(move |run| words[run.clone()].windows(2).all(&joins)).map(move |run| {
        let part = [at - run.start, run.len()].map(|number| number as u16);
        (words[run].iter().map(|word| &*word.spelling).collect(), part)
    })
}

impl Compiler<'_> {
    fn sequence(&mut self, operands: &[Operand], context: Context) -> Result<Option<Node>> {
        let (role, mut clauses) =
            (if self.share == 100 { Role::Required } else { Role::Optional }, Vec::new());
        for operand in operands {
            self.operand(operand, role, context, &mut clauses)?;
        }
        Ok(group(clauses, self.share))
    }

    /// One side of an AND or an OR, all of whose words must match.
    fn side(&mut self, operand: &Operand, context: Context) -> Result<Vec<Clause>> {
        let mut clauses = Vec::new();
        self.operand(operand, Role::Required, context, &mut clauses).map(|()| clauses)
    }

    /// Appends the clauses of an operand, which have the `usual` role unless it says otherwise.
    fn operand(
        &mut self,
        operand: &Operand,
        usual: Role,
        outer: Context,
        clauses: &mut Vec<Clause>,
    ) -> Result<()> {
        let context = Context {
            weight: outer.weight * operand.weight.unwrap_or(1.0),
            is_excluded: outer.is_excluded || operand.sign == Sign::Excluded,
            is_required: operand.sign == Sign::Required,
            ..outer
        };
        let role = match (operand.sign, &operand.kind) {
            (Sign::Excluded, _) => Role::Excluded,
            (Sign::Required, _) | (_, Kind::Phrase { .. }) => Role::Required,
            _ => usual,
        };
        let Some(name) = operand.field.clone() else {
            return self.unnamed(&operand.kind, None, role, context, clauses);
        };
        let folded = fields::folded_name(&self.settings.typed[name.clone()]);
        let field = self.fields.iter().position(|known| *known == folded).unwrap_or_else(|| {
            self.fields.push(folded.into_owned());
            self.fields.len() - 1
        }) as u32;
        // The operand is there twice, for documents with the field and for those without. Within
        // another such, its name is only a word, so that nothing is there more often.
        let is_nested = context.field.is_some() || context.is_second_reading;
        let readings = [
            (true, None, Context { field: Some(field), ..context }),
            (
                false,
                Some(name),
                Context { is_second_reading: !is_nested || context.is_second_reading, ..context },
            ),
        ];
        for (has, name, context) in readings.into_iter().skip(is_nested.into()) {
            let first = clauses.len();
            self.unnamed(&operand.kind, name, role, context, clauses)?;
            clauses[first..]
                .iter_mut()
                .for_each(|it| it.when = (!is_nested).then_some((field, has)));
        }
        Ok(())
    }

    /// Appends the clauses of what follows any colon. With a `name`, that comes first as a word.
    fn unnamed(
        &mut self,
        kind: &Kind,
        name: Option<Range<usize>>,
        role: Role,
        context: Context,
        clauses: &mut Vec<Clause>,
    ) -> Result<()> {
        if let Some(name) =
            name.clone().filter(|_| !matches!(kind, Kind::Words { .. }) && role != Role::Excluded)
        {
            let role = if self.share == 100 { Role::Required } else { Role::Optional };
            self.words(name, Wishes::default(), role, context, clauses)?;
        }
        let node = match *kind {
            Kind::Words { ref text, prefix, typos } => {
                let text = name.map_or(text.start, |name| name.start)..text.end;
                let is_last = || self.analyzer.typed(&self.settings.typed[text.end..]).is_empty();
                let is_bare = !context.is_excluded;
                let wishes = Wishes {
                    prefix: prefix || self.settings.prefix && is_bare && is_last(),
                    typos: typos || self.settings.typos && is_bare,
                    is_quoted: false,
                };
                return self.words(text, wishes, role, context, clauses);
            }
            Kind::Phrase { ref text, slop } => {
                let words = self.analyse(text.clone(), context)?;
                self.phrase(&words, Wishes { is_quoted: true, ..Wishes::default() }, slop, context)?
            }
            Kind::Sequence(ref operands) => self.sequence(operands, context)?,
            Kind::Both(ref sides) => {
                let sides: Result<Vec<_>> =
                    sides.iter().map(|side| self.side(side, context)).collect();
                group(sides?.into_iter().flatten().collect(), 100)
            }
            Kind::Either(ref sides) => {
                let mut options = Vec::new();
                for side in sides {
                    options.extend(group(self.side(side, context)?, 100));
                }
                group(options.into_iter().map(|side| clause(Role::Optional, side)).collect(), 0)
            }
        };
        clauses.extend(node.map(|node| clause(role, node)));
        Ok(())
    }

    fn analyse(&mut self, text: Range<usize>, context: Context) -> Result<Vec<Typed>> {
        interrupt::check();
        let words = self.analyzer.typed(&self.settings.typed[text]);
        self.words += if context.is_second_reading { 0 } else { words.len() };
        if self.words > MAX_WORDS {
            return Err(Error::too_large("search", "1,000 words"));
        }
        Ok(words)
    }

    fn phrase(
        &mut self,
        words: &[Typed],
        wishes: Wishes,
        slop: Option<u32>,
        context: Context,
    ) -> Result<Option<Node>> {
        let slots = (0..words.len()).map(|at| self.slot(words, at, wishes, context));
        let (slots, weight) = (slots.collect::<Result<Vec<_>>>()?, context.weight);
        self.has_other_words |= !slots.is_empty() && !context.is_excluded;
        Ok(match slots[..] {
            [] => None,
            [slot] => Some(Node::Word { slot, weight }),
            _ => {
                self.phrases.push(Phrase { slots, slop });
                Some(Node::Phrase { phrase: self.phrases.len() as u32 - 1, weight })
            }
        })
    }

    /// Appends a clause for each word of a text outside quotes, and for each of its n-grams.
    fn words(
        &mut self,
        text: Range<usize>,
        wishes: Wishes,
        role: Role,
        context: Context,
        clauses: &mut Vec<Clause>,
    ) -> Result<()> {
        let (words, weight) = (self.analyse(text.clone(), context)?, context.weight);
        let is_prefix = |at: usize| wishes.prefix && at + 1 == words.len();
        let keeps_all = self.keeps_stop_words || context.is_required;
        let is_kept = |at: usize| !words[at].is_stop_word || keeps_all || is_prefix(at);
        // To exclude "wi-fi" is not to exclude each part.
        if role == Role::Excluded {
            let wanted = if (0..words.len()).any(is_kept) { &words[..] } else { &[] };
            clauses.extend(self.phrase(wanted, wishes, None, context)?.map(|it| clause(role, it)));
            return Ok(());
        }
        // "usb-a" is not "usb", so such words are sought in a row, stop word and all.
        let (mut in_phrase, mut end) = (vec![false; words.len()], 0);
        let may_be_phrase =
            role == Role::Required && self.settings.loose && self.analyzer.is_word_by_word();
        for joined in words.chunk_by(|_, next| may_be_phrase && next.gap == Gap::Joiner) {
            let places = end..end + joined.len();
            end = places.end;
            if joined.len() > 1 && joined.iter().any(|word| word.is_stop_word) {
                let wishes = Wishes { prefix: is_prefix(end - 1), ..wishes };
                clauses
                    .extend(self.phrase(joined, wishes, None, context)?.map(|it| clause(role, it)));
                in_phrase[places].fill(true);
            }
        }
        let mut grams = Vec::new();
        if !self.analyzer.is_word_by_word() && context.field.is_none() {
            self.analyzer.tokens(&self.settings.typed[text], |token| {
                let is_of_letters = !self.analyzer.keeps_words_whole();
                let term = String::from_utf8_lossy(&token.term).into_owned();
                grams.extend((token.words > 1 || is_of_letters).then_some((token.place.end, term)));
            });
        }
        let mut grams = grams.into_iter().peekable();
        for (at, word) in words.iter().enumerate().filter(|&(at, _)| is_kept(at) && !in_phrase[at])
        {
            self.has_other_words |= !word.is_stop_word && !context.is_excluded;
            // Under `char_ngrams` a word is its n-grams, unless an operator asks for it whole.
            let is_whole = word.term.is_some()
                || word.is_stop_word
                || is_prefix(at)
                || wishes.typos
                || context.field.is_some();
            if is_whole {
                let slot = self.slot(&words, at, wishes, context)?;
                clauses.push(clause(role, Node::Word { slot, weight }));
            }
            while let Some((_, term)) = grams.next_if(|(end, _)| *end <= word.place.end) {
                let typed = self.patterns.add(Shape::Term(term.clone()), None);
                let (others, term) = (Vec::new(), Some(term));
                let slot =
                    Slot { typed, term, spelling: None, is_stop_word: false, others, field: None };
                let node = Node::Word { slot: self.intern(slot), weight };
                clauses.push(clause(if is_whole { Role::Extra } else { role }, node));
            }
        }
        Ok(())
    }

    fn intern(&mut self, slot: Slot) -> u32 {
        *self.slot_ids.entry(slot).or_insert_with_key(|slot| {
            self.slots.push(slot.clone());
            self.slots.len() as u32 - 1
        })
    }

    /// The pattern of a word as it is typed.
    fn as_typed(&mut self, word: &Typed) -> u32 {
        let shape =
            word.term.clone().map_or_else(|| Shape::Spelling(word.spelling.clone()), Shape::Term);
        self.patterns.add(shape, None)
    }

    /// The slot of the word `at` this place among `words`.
    fn slot(
        &mut self,
        words: &[Typed],
        at: usize,
        wishes: Wishes,
        context: Context,
    ) -> Result<u32> {
        let (word, typed) = (&words[at], self.as_typed(&words[at]));
        let (text, is_lenient) = (&word.spelling, self.settings.loose && !context.is_excluded);
        let leniency = if is_lenient { Leniency::of(text) } else { Leniency::default() };
        let is_prefix = wishes.prefix && at + 1 == words.len();
        let may_be_inside =
            is_lenient && may_be_cut_otherwise(text, self.analyzer.joins_syllables());
        let shapes = [
            self.settings.loose.then(|| Shape::letters(&[text], is_lenient)),
            may_be_inside.then(|| Shape::Inside(text.clone(), is_prefix, leniency)),
            is_prefix.then(|| Shape::Prefix(text.clone(), leniency)),
            typos_of(text).filter(|_| wishes.typos),
        ];
        let form =
            |shape| Form { patterns: vec![self.patterns.add(shape, Some(typed))], part: [0, 1] };
        let mut others: Vec<_> = shapes.into_iter().flatten().map(form).collect();
        if self.settings.loose {
            self.add_joined(words, at, is_lenient, &mut others);
        }
        if wishes.typos {
            self.add_mended(words, at, &mut others);
        }
        if !wishes.is_quoted && !context.is_excluded {
            self.add_synonyms(words, at, &mut others)?;
        }
        others.retain(|form| form.patterns != [typed]);
        let (term, is_stop_word) = (word.term.clone(), word.is_stop_word);
        let spelling = term.is_none().then(|| text.clone());
        Ok(self.intern(Slot { typed, term, spelling, is_stop_word, others, field: context.field }))
    }

    /// Adds the forms in which the word `at` this place is written together with its neighbours.
    fn add_joined(&mut self, words: &[Typed], at: usize, is_lenient: bool, others: &mut Vec<Form>) {
        let joins = |pair: &[Typed]| match pair[1].gap {
            Gap::Joiner => true,
            Gap::Space => letter_meets_digit(&pair[0].spelling, &pair[1].spelling) == Some(true),
            Gap::Nothing | Gap::Other => false,
        };
        for (parts, part) in runs_around(words, at, joins) {
            if fuse_numbers(parts.iter().copied()) {
                continue;
            }
            let stem = match &self.analyzer.typed(&parts.concat())[..] {
                [Typed { term: Some(term), .. }] => Some(Shape::Term(term.clone())),
                _ => None,
            };
            let stem = stem.map(|stem| self.patterns.add(stem, None));
            let letters = self.patterns.add(Shape::letters(&parts, is_lenient), stem);
            others.extend(
                stem.into_iter().chain([letters]).map(|it| Form { patterns: vec![it], part }),
            );
        }
    }

    /// A typing error makes a dictionary cut a word into pieces. Adds the words near each run of those.
    fn add_mended(&mut self, words: &[Typed], at: usize, others: &mut Vec<Form>) {
        let (gap, between) =
            if self.analyzer.joins_syllables() { (Gap::Space, " ") } else { (Gap::Nothing, "") };
        for (parts, part) in runs_around(words, at, |pair| pair[1].gap == gap) {
            let shape = typos_of(&parts.join(between));
            others.extend(
                shape.map(|shape| Form { patterns: vec![self.patterns.add(shape, None)], part }),
            );
        }
    }

    /// Adds the synonyms of each text that has the word `at` this place.
    fn add_synonyms(&mut self, words: &[Typed], at: usize, others: &mut Vec<Form>) -> Result<()> {
        let is_same = |(a, b): (&Typed, &Typed)| {
            a.spelling == b.spelling || a.term.is_some() && a.term == b.term
        };
        for (step, &(ref key, synonyms)) in self.synonyms.iter().enumerate() {
            interrupt::check_every(step);
            let is_at = |first: &usize| {
                words
                    .get(*first..first + key.len())
                    .is_some_and(|it| it.iter().zip(key).all(is_same))
            };
            let Some(first) = (at.saturating_sub(key.len() - 1)..=at).find(is_at) else { continue };
            for synonym in synonyms {
                let patterns: Vec<_> =
                    self.analyzer.typed(synonym).iter().map(|word| self.as_typed(word)).collect();
                self.synonym_words += patterns.len().max(1);
                if self.synonym_words > MAX_SYNONYM_WORDS {
                    return Err(Error::too_large("search", "10,000 words of synonyms"));
                }
                let part = [at - first, key.len()].map(|number| number as u16);
                others.extend((!patterns.is_empty()).then_some(Form { patterns, part }));
            }
        }
        Ok(())
    }
}
