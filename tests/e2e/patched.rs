//! A run's RAM image, changed as a bug would have changed it.

use fixtures::Run;

pub struct Patched<'a> {
    run: &'a Run,
    pub bytes: Vec<u8>,
}

impl<'a> Patched<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self {
            run,
            bytes: std::fs::read(&run.ram.path).unwrap(),
        }
    }

    pub fn position(&self, address: u32) -> usize {
        (address - self.run.ram.address) as usize
    }

    pub fn word(&self, address: u32) -> u32 {
        u32::from_le_bytes(
            self.bytes[self.position(address)..][..4]
                .try_into()
                .unwrap(),
        )
    }

    pub fn set_word(mut self, address: u32, value: u32) -> Self {
        let position = self.position(address);
        self.bytes[position..][..4].copy_from_slice(&value.to_le_bytes());
        self
    }

    /// The `TfLiteEvalTensor` of a tensor of subgraph 0: where the printed addresses stand in a row.
    pub fn entry_of(&self, tensor: usize) -> u32 {
        const ENTRY_BYTES: u32 = 12;
        let truth = self.run.truth.interpreter();
        let tensors = || truth.tensors.iter().filter(|tensor| tensor.subgraph == 0);
        let last = truth.arena_address + truth.arena_bytes - tensors().count() as u32 * ENTRY_BYTES;
        let is_table = |table: &u32| {
            tensors().all(|tensor| {
                self.word(table + tensor.index as u32 * ENTRY_BYTES) == tensor.address
            })
        };
        (truth.usage.head_address..last)
            .step_by(4)
            .rfind(is_table)
            .unwrap()
            + tensor as u32 * ENTRY_BYTES
    }

    pub fn move_tensor(self, tensor: usize, address: u32) -> Self {
        let entry = self.entry_of(tensor);
        self.set_word(entry, address)
    }

    /// Saves the bytes from `start` up to `end`, and gives the path without an address.
    pub fn save_part(&self, name: &str, start: u32, end: u32) -> String {
        let path = self.run.directory().join(name);
        std::fs::write(&path, &self.bytes[self.position(start)..self.position(end)]).unwrap();
        path.display().to_string()
    }

    /// Saves it all, and gives `FILE@ADDRESS`.
    pub fn save(&self) -> String {
        let start = self.run.ram.address;
        format!(
            "{}@{start:#x}",
            self.save_part("patched.bin", start, start + self.bytes.len() as u32)
        )
    }
}
