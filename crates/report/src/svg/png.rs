//! Encodes an RGB image as PNG.

use std::io::Write;

use flate2::{Compression, Crc, write::ZlibEncoder};

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// The end of the header: 8 bits per channel, RGB, and the only compression, filter and interlace
/// methods that every decoder has.
const FORMAT_FIELDS: [u8; 5] = [8, 2, 0, 0, 0];

/// The PNG file of `pixels`, which has three bytes for each of `width` by `height` pixels.
pub(super) fn encode_png(pixels: &[u8], width: usize, height: usize) -> Vec<u8> {
    let compress_rows = || {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(3));
        for row in pixels.chunks(3 * width) {
            // Each row starts with its filter type. Flat colours compress well with none.
            encoder.write_all(&[0])?;
            encoder.write_all(row)?;
        }
        encoder.finish()
    };
    let data = compress_rows().expect("writing to a vector cannot fail");
    let header =
        [&(width as u32).to_be_bytes()[..], &(height as u32).to_be_bytes(), &FORMAT_FIELDS]
            .concat();
    let mut file = SIGNATURE.to_vec();
    for (chunk_type, contents) in [(b"IHDR", header), (b"IDAT", data), (b"IEND", Vec::new())] {
        let mut crc = Crc::new();
        crc.update(chunk_type);
        crc.update(&contents);
        file.extend((contents.len() as u32).to_be_bytes());
        file.extend(chunk_type);
        file.extend(contents);
        file.extend(crc.sum().to_be_bytes());
    }
    file
}
