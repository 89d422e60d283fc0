//! The random decisions that a world is made from. An edit takes one of them again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use fastrand::Rng;

/// How the topics of the constants in sources start.
pub const NUMBER: &str = "number";

/// What a decision is about. Each area gets a fixed share of the edits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Area {
    Sources,
    Settings,
    Files,
    Machine,
}

/// A topic whose answer the command line fixes.
pub struct Hold {
    pub topic: String,
    answer: String,
}

impl FromStr for Hold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (topic, answer) = text.split_once('=').ok_or("write TOPIC=ANSWER")?;
        Ok(Self { topic: topic.into(), answer: answer.into() })
    }
}

/// The random number behind each decision, by the decision's place.
pub type Draws = BTreeMap<String, usize>;

pub struct Decision {
    pub area: Area,
    pub topic: String,
    pub place: String,
    pub answer: String,
}

/// One making of a world. It keeps the draws that it is given, and adds those that are missing.
pub struct Choices<'a> {
    pub draws: Draws,
    pub taken: Vec<Decision>,
    pub holds: &'a [Hold],
    pub rng: Rng,
}

/// Takes the decisions at one place, such as the second statement of a kernel.
#[derive(Clone)]
pub struct Chooser<'a> {
    choices: &'a RefCell<Choices<'a>>,
    area: Area,
    place: String,
}

impl<'a> Chooser<'a> {
    pub fn new(choices: &'a RefCell<Choices<'a>>, area: Area) -> Self {
        Self { choices, area, place: format!("{area:?}").to_lowercase() }
    }

    pub fn at(&self, part: impl Display) -> Self {
        Self { place: format!("{}/{part}", self.place), ..*self }
    }

    /// One of `options`. Repeating an option makes it more likely.
    pub fn pick<T: Clone + Display>(&self, topic: &str, options: &[T]) -> T {
        let Choices { draws, taken, holds, rng } = &mut *self.choices.borrow_mut();
        let place = format!("{}/{topic}", self.place);
        let draw = *draws.entry(place.clone()).or_insert_with(|| rng.usize(..));
        let held = holds.iter().filter(|hold| hold.topic == topic);
        let held = held.flat_map(|hold| options.iter().find(|it| it.to_string() == hold.answer));
        let answer = held.last().unwrap_or(&options[draw % options.len()]).clone();
        taken.push(Decision {
            area: self.area,
            topic: topic.into(),
            place,
            answer: answer.to_string(),
        });
        answer
    }

    pub fn chance(&self, topic: &str, percent: usize) -> bool {
        self.pick(topic, &std::array::from_fn::<_, 100, _>(|index| index < percent))
    }

    /// It always has two digits, so that changing it moves no other text.
    pub fn number(&self, topic: &str) -> usize {
        self.pick(topic, &std::array::from_fn::<_, 90, _>(|index| index + 10))
    }
}

impl Decision {
    pub fn obeys(&self, hold: &Hold) -> bool {
        self.topic == hold.topic && self.answer == hold.answer
    }
}

/// Chooses an area, then a topic in it, then a decision, so that a rare topic is edited too.
pub fn choose_to_edit<'d>(decisions: &[&'d Decision], rng: &mut Rng) -> Option<&'d Decision> {
    use Area::*;
    let area = rng.choice([Sources, Sources, Sources, Settings, Files, Machine])?;
    // Constants are what people edit most.
    let start = if area == Sources && rng.bool() { NUMBER } else { "" };
    let in_area: Vec<_> = decisions
        .iter()
        .copied()
        .filter(|it| it.area == area && it.topic.starts_with(start))
        .collect();
    let mut topics: Vec<_> = in_area.iter().map(|it| &it.topic).collect();
    topics.sort_unstable();
    topics.dedup();
    let topic = rng.choice(topics)?;
    rng.choice(in_area.iter().copied().filter(|it| it.topic == *topic).collect::<Vec<_>>())
}
