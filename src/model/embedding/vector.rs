//! The meaning of a text as a list of numbers.

/// A direction in the model's space. Each component is rounded to a signed byte, which makes a vector a quarter of its
/// size and changes a cosine by less than 0.01.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Vector(Vec<u8>);

impl Vector {
    pub fn quantize(components: &[f32]) -> Self {
        let largest = components.iter().fold(f32::MIN_POSITIVE, |largest, component| component.abs().max(largest));
        let to_byte = |component: &f32| ((component / largest * 127.0).round() as i8).cast_unsigned();
        Self(components.iter().map(to_byte).collect())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns a function that gives the cosine of the angle to the vector with [these bytes](Self::as_bytes). It is
    /// near 0 for unrelated texts, and 1 for the same text.
    pub fn cosine_to(&self) -> impl Fn(&[u8]) -> f32 {
        let squared_length = dot(&self.0, &self.0);
        move |other| {
            let lengths = (squared_length * dot(other, other)).sqrt();
            if lengths > 0.0 { dot(&self.0, other) / lengths } else { 0.0 }
        }
    }
}

fn dot(a: &[u8], b: &[u8]) -> f32 {
    let products = a.iter().zip(b).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed()));
    products.sum::<i32>() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cosine_depends_on_direction_and_not_on_length() {
        let east = Vector::quantize(&[0.2, 0.0]);
        let cosine = |components: &[f32]| east.cosine_to()(Vector::quantize(components).as_bytes());
        assert_eq!(cosine(&[30.0, 0.0]), 1.0);
        assert_eq!(cosine(&[-1.0, 0.0]), -1.0);
        assert!((cosine(&[3.0, 4.0]) - 0.6).abs() < 0.01);
        assert_eq!(cosine(&[0.0, 0.0]), 0.0);
    }
}
