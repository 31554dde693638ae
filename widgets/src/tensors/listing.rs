//! The tensor table's fields, and the order and the search over them.

use arenaprobe_runtime::snapshot::Buffer;

use crate::Scene;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Field {
    #[default]
    Id,
    Name,
    Type,
    Allocation,
    Shape,
    Bytes,
    Padding,
    Address,
    TargetOffset,
    HostOffset,
    Lifetime,
    State,
}

impl Field {
    const ALL: [Self; 12] = [
        Self::Id,
        Self::Name,
        Self::Type,
        Self::Allocation,
        Self::Shape,
        Self::Bytes,
        Self::Padding,
        Self::Address,
        Self::TargetOffset,
        Self::HostOffset,
        Self::Lifetime,
        Self::State,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::Name => "name",
            Self::Type => "type",
            Self::Allocation => "kind",
            Self::Shape => "shape",
            Self::Bytes => "bytes",
            Self::Padding => "pad",
            Self::Address => "address",
            Self::TargetOffset => "target",
            Self::HostOffset => "host",
            Self::Lifetime => "lifetime",
            Self::State => "state",
        }
    }

    /// The fields that mean something here: a bare model has no addresses.
    pub fn available(scene: &Scene) -> Vec<Self> {
        let on_target = |field: &Self| matches!(field, Self::Address | Self::TargetOffset);
        let has_target = scene.interpreter.target.is_some();
        Vec::from_iter(
            Self::ALL
                .into_iter()
                .filter(|field| has_target || !on_target(field)),
        )
    }
}

/// Which buffers are listed, and in what order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub sort: Field,
    pub reversed: bool,
    /// Every word must be a buffer's id, or part of its name, type or kind.
    pub search: String,
}

impl Default for Listing {
    /// In order of birth, which keeps the constants out of the way, at the end.
    fn default() -> Self {
        Self {
            sort: Field::Lifetime,
            reversed: false,
            search: String::new(),
        }
    }
}

impl Listing {
    /// Positions in `interpreter.buffers`. Sizes sort largest first, and blanks last.
    pub fn rows(&self, scene: &Scene) -> Vec<usize> {
        let buffers = &scene.interpreter.buffers;
        let search = self.search.to_lowercase();
        let found = |row: &usize| matches(scene, &buffers[*row], &search);
        let mut rows: Vec<usize> = (0..buffers.len()).filter(found).collect();
        let mut by_number = |number: &dyn Fn(&Buffer) -> Option<u64>| {
            rows.sort_by_cached_key(|row| number(&buffers[*row]).map_or((1, 0), |n| (0, n)));
        };
        match self.sort {
            Field::Id => {}
            Field::Allocation => by_number(&|buffer| Some(buffer.allocation as u64)),
            Field::Bytes => by_number(&|buffer| Some(u64::MAX - buffer.bytes?)),
            Field::Padding => by_number(&|buffer| Some(u64::MAX - buffer.padding())),
            Field::Address => by_number(&|buffer| Some(buffer.address?.0)),
            Field::TargetOffset => by_number(&|buffer| buffer.target_offset),
            Field::HostOffset => by_number(&|buffer| buffer.host_offset),
            Field::Lifetime => by_number(&|buffer| Some(buffer.lifetime?.first as u64)),
            Field::Name => rows.sort_by_cached_key(|row| scene.name(&buffers[*row])),
            Field::Type => rows.sort_by_cached_key(|row| element(scene, &buffers[*row])),
            Field::Shape => rows.sort_by_key(|row| &buffers[*row].shape),
            Field::State => rows.sort_by_key(|row| scene.states.of(*row)),
        }
        if self.reversed {
            rows.reverse();
        }
        rows
    }
}

fn matches(scene: &Scene, buffer: &Buffer, search: &str) -> bool {
    search.split_whitespace().all(|word| {
        buffer.id.to_string().eq_ignore_ascii_case(word)
            || buffer.allocation.name().contains(word)
            || element(scene, buffer) == word
            || scene.port(buffer.id) == Some(word)
            || scene.name(buffer).to_lowercase().contains(word)
    })
}

pub(super) fn element(scene: &Scene, buffer: &Buffer) -> &'static str {
    let tensor = scene.tensor(buffer.id);
    tensor.map_or("", |tensor| tensor.element.name())
}
