//! The data file on which every option has something to change.

use std::fmt::Write;

const SUBJECT_COUNT: usize = 48;

/// A xorshift generator of uniform numbers, so that the file is the same on every platform.
struct UniformGenerator(u64);

impl UniformGenerator {
    fn draw_uniform(&mut self) -> f64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        ((self.0 >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    }
}

/// Two start-stop rows for each subject, as CSV. `x` and `site` have strong effects, and `noise` and
/// `shift` have none. If `is_separated`, one site has no events, so no likelihood has a maximum.
pub(super) fn generate_csv(is_separated: bool) -> String {
    let mut generator = UniformGenerator(0x9E37_79B9_7F4A_7C15);
    let mut csv = "id,family,ward,block,site,shift,x,noise,count,weight,y,grade,entry,start,stop,\
                   status,cause,größe\n"
        .to_owned();
    for subject in 0..SUBJECT_COUNT {
        let family = subject / 2;
        let ward = subject % 12;
        let block = subject % 2;
        let count = 1 + subject % 5 / 3;
        let weight = 0.5 + (10.0 * generator.draw_uniform()).round() / 8.0;
        let site_index = subject / 16;
        let site = if family % 6 == 2 { "NA" } else { ["a", "b", "cé"][site_index] };
        let shift = ["früh", "late"][subject / 3 % 2];
        let is_event_free = is_separated && site_index == 0;
        let mut start = 0.0;
        for _ in 0..2 {
            let x = 4.0 * generator.draw_uniform() - 2.0;
            let noise = (5.0 * generator.draw_uniform()).floor();
            let eta = 0.9 * x + 1.1 * (site_index as f64 - 1.0);
            let uniform = generator.draw_uniform();
            let latent = if is_event_free { -5.0 } else { eta + (uniform / (1.0 - uniform)).ln() };
            let y = u8::from(latent > 0.0);
            let grade = 1 + u8::from(latent > -0.9) + u8::from(latent > 0.9);
            let cause = if y == 1 { 1 + block } else { 0 };
            let rate = (eta + 0.9 * (ward % 3) as f64 - 0.9).exp();
            let stop = start + 0.5 + (-8.0 * generator.draw_uniform().ln() / rate).floor();
            let status = u8::from(generator.draw_uniform() < 0.7 && !is_event_free);
            let entry = start + if ward == 0 { 0.25 } else { 0.0 };
            writeln!(
                csv,
                "{subject},{family},{ward},{block},{site},{shift},{x:.2},{noise},{count},{weight},\
                 {y},{grade},{entry},{start},{stop},{status},{cause},{family}"
            )
            .unwrap();
            start = stop;
        }
    }
    csv
}

/// Two imputations of `csv`, numbered in the column `imputation`, in which some values of `x` differ.
pub(super) fn stack_imputations(csv: &str) -> String {
    let (header, rows) = csv.split_once('\n').unwrap();
    let x_index = header.split(',').position(|name| name == "x").unwrap();
    let mut stacked = format!("imputation,{header}\n");
    for imputation in [1, 2] {
        for (index, row) in rows.lines().enumerate() {
            let mut cells = Vec::from_iter(row.split(','));
            if imputation == 2 && index % 9 == 0 {
                cells[x_index] = "0.25";
            }
            writeln!(stacked, "{imputation},{}", cells.join(",")).unwrap();
        }
    }
    stacked
}
