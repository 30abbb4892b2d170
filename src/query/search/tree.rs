//! The conditions of a search, and whether a document meets them.

/// One way to write a typed word.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    /// Those that the document's words must meet in a row. Mostly there is one.
    pub patterns: Vec<u32>,
    /// Where the form stands for several typed words: which of them this is, and how many they are.
    pub part: [u16; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// The pattern of the word as it was typed.
    pub typed: u32,
    /// Its term, unless it is a stop word or has none.
    pub term: Option<String>,
    pub spelling: Option<String>,
    pub is_stop_word: bool,
    pub others: Vec<Form>,
    /// The only field in which it counts.
    pub field: Option<u32>,
}

impl Slot {
    /// Those of all its forms.
    pub fn patterns(&self) -> impl Iterator<Item = u32> {
        self.others.iter().flat_map(|form| &form.patterns).copied().chain([self.typed])
    }
}

#[derive(Debug)]
pub struct Phrase {
    pub slots: Vec<u32>,
    /// If the words may come in any order: how many others may stand among them.
    pub slop: Option<u32>,
}

#[derive(Debug)]
pub enum Node {
    Word { slot: u32, weight: f64 },
    Phrase { phrase: u32, weight: f64 },
    Group(Group),
}

#[derive(Debug)]
pub struct Group {
    pub clauses: Vec<Clause>,
    /// The percentage of the optional ones that must match.
    pub share: u8,
}

#[derive(Debug)]
pub struct Clause {
    pub role: Role,
    pub node: Node,
    /// A field, if the clause is there only for documents that have it, or that lack it.
    pub when: Option<(u32, bool)>,
}

/// In the order in which clauses are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Required,
    Excluded,
    Optional,
    /// It only adds to the score.
    Extra,
}

/// What is known of one document.
pub trait Facts {
    type Error;

    /// The count of the form that was typed, and the highest of any other.
    fn counts(&mut self, slot: u32) -> Result<[u32; 2], Self::Error>;
    fn has_phrase(&mut self, phrase: u32) -> Result<bool, Self::Error>;
    fn has_field(&mut self, field: u32) -> Result<bool, Self::Error>;
}

/// A slot that adds to a score, with its counts and its weight there.
pub type Added = (u32, [u32; 2], f64);

/// What a slot means to the documents that match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    None,
    Excluded,
    Optional,
    Required,
}

impl Group {
    /// How many of the optional clauses must match, where there are so many of each role.
    pub fn needed(&self, required: usize, optional: usize) -> usize {
        (optional * usize::from(self.share) / 100).max(usize::from(required == 0 && optional > 0))
    }

    /// The clauses that may be there, and how many of the optional ones must match if that is sure.
    /// `has_field` says `None` where documents differ.
    pub fn clauses_for(
        &self,
        has_field: &impl Fn(u32) -> Option<bool>,
    ) -> (Vec<&Clause>, Option<usize>) {
        let is_there = |clause: &Clause| {
            clause.when.map_or(Some(true), |(field, has)| Some(has_field(field)? == has))
        };
        let clauses: Vec<_> =
            self.clauses.iter().filter(|it| is_there(it) != Some(false)).collect();
        let count = |role| clauses.iter().filter(|clause| clause.role == role).count();
        let is_sure = clauses.iter().all(|clause| is_there(clause).is_some());
        let needed = is_sure.then(|| self.needed(count(Role::Required), count(Role::Optional)));
        (clauses, needed)
    }
}

impl Node {
    /// Whether the document matches. If so, what adds to its score is appended to `added`.
    pub fn is_met<F: Facts>(
        &self,
        phrases: &[Phrase],
        facts: &mut F,
        added: &mut Vec<Added>,
    ) -> Result<bool, F::Error> {
        let before = added.len();
        let mut add = |slot: u32, weight: f64, facts: &mut F| {
            let counts = facts.counts(slot)?;
            added.push((slot, counts, weight));
            Ok(counts != [0; 2])
        };
        let is_met = match *self {
            Self::Word { slot, weight } => add(slot, weight, facts)?,
            Self::Phrase { phrase, weight } => {
                let mut slots = phrases[phrase as usize].slots.iter();
                slots.try_fold(true, |all, &slot| Ok(all && add(slot, weight, facts)?))?
                    && facts.has_phrase(phrase)?
            }
            Self::Group(ref group) => Self::is_group_met(group, phrases, facts, added)?,
        };
        added.truncate(if is_met { added.len() } else { before });
        Ok(is_met)
    }

    fn is_group_met<F: Facts>(
        group: &Group,
        phrases: &[Phrase],
        facts: &mut F,
        added: &mut Vec<Added>,
    ) -> Result<bool, F::Error> {
        let (mut required, mut excluded, mut optional, mut met) = (0, 0, 0, 0);
        for Clause { role, node, when } in &group.clauses {
            if let Some((field, has)) = *when
                && facts.has_field(field)? != has
            {
                continue;
            }
            match (role, node.is_met(phrases, facts, added)?) {
                (Role::Required, false) | (Role::Excluded, true) => return Ok(false),
                (Role::Required, true) => required += 1,
                (Role::Optional, is_met) => {
                    (optional, met) = (optional + 1, met + usize::from(is_met))
                }
                (Role::Excluded, false) => excluded += 1,
                (Role::Extra, _) => {}
            }
        }
        // A group may have clauses only for a field that the document lacks.
        Ok(met >= group.needed(required, optional) && required + optional + excluded > 0)
    }

    /// Gives `visit` each word and phrase that may be there, with what it means to this node's matches.
    pub fn each_leaf(
        &self,
        meaning: Use,
        has_field: &impl Fn(u32) -> Option<bool>,
        visit: &mut impl FnMut(&Self, Use),
    ) {
        let Self::Group(group) = self else { return visit(self, meaning) };
        let (clauses, needed) = group.clauses_for(has_field);
        let optional = clauses.iter().filter(|clause| clause.role == Role::Optional).count();
        for clause in clauses {
            let own = match clause.role {
                Role::Excluded => Use::Excluded,
                Role::Required if needed.is_some() || clause.when.is_none() => Use::Required,
                Role::Optional if needed == Some(optional) => Use::Required,
                _ => Use::Optional,
            };
            clause.node.each_leaf(meaning.min(own), has_field, visit);
        }
    }

    /// The slots of a word or a phrase, and its weight.
    pub fn slots<'a>(&'a self, phrases: &'a [Phrase]) -> (&'a [u32], f64) {
        match self {
            Self::Word { slot, weight } => (std::slice::from_ref(slot), *weight),
            Self::Phrase { phrase, weight } => (&phrases[*phrase as usize].slots, *weight),
            Self::Group(_) => (&[], 0.0),
        }
    }

    fn may_match_nothing(&self) -> bool {
        let Self::Group(group) = self else { return false };
        let positive =
            || group.clauses.iter().filter(|it| matches!(it.role, Role::Required | Role::Optional));
        positive().all(|clause| clause.when.is_some())
            && group.clauses.iter().any(|clause| clause.role == Role::Excluded)
            || positive().any(|clause| clause.node.may_match_nothing())
    }
}

impl super::Search {
    /// What each slot means, where `has_field` says which fields the documents have.
    pub fn uses(&self, has_field: impl Fn(u32) -> Option<bool>) -> Vec<Use> {
        let mut uses = vec![Use::None; self.slots.len()];
        self.each_leaf(has_field, |leaf, meaning| {
            for &slot in leaf.slots(&self.phrases).0 {
                uses[slot as usize] = uses[slot as usize].max(meaning);
            }
        });
        uses
    }

    /// Whether a document could match with no word that adds to its score.
    pub fn may_match_nothing(&self) -> bool {
        self.root.as_ref().is_some_and(Node::may_match_nothing)
    }

    /// Whether a document matches and, with `weighty`, whether one of those slots adds to its score.
    #[inline]
    pub fn passes<F: Facts>(
        &self,
        facts: &mut F,
        weighty: Option<&[bool]>,
        added: &mut Vec<Added>,
    ) -> Result<bool, F::Error> {
        Ok(self.is_met(facts, added)?
            && weighty.is_none_or(|weighty| added.iter().any(|it| weighty[it.0 as usize])))
    }

    pub(super) fn each_leaf(
        &self,
        has_field: impl Fn(u32) -> Option<bool>,
        mut visit: impl FnMut(&Node, Use),
    ) {
        self.root.iter().for_each(|root| root.each_leaf(Use::Required, &has_field, &mut visit));
    }

    /// Whether a document matches. If so, `added` is left with what adds to its score.
    #[inline]
    pub(super) fn is_met<F: Facts>(
        &self,
        facts: &mut F,
        added: &mut Vec<Added>,
    ) -> Result<bool, F::Error> {
        added.clear();
        self.root.as_ref().map_or(Ok(false), |root| root.is_met(&self.phrases, facts, added))
    }
}
