//! Finds one type for the values of a field that has several, as in JSON, where `1` stands beside `1.5`.

use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;

/// `arrays` in one type, if they are all numbers and no value changes by that.
pub(super) fn common_numbers(arrays: &[ArrayRef]) -> Option<Vec<ArrayRef>> {
    if !arrays.iter().all(|array| array.data_type().is_numeric()) {
        return None;
    }
    let has_floats = arrays.iter().any(|array| array.data_type().is_floating());
    let candidates: &[_] =
        if has_floats { &[DataType::Float64] } else { &[DataType::Int64, DataType::UInt64] };
    candidates.iter().find_map(|ty| arrays.iter().map(|array| cast_exactly(array, ty)).collect())
}

fn cast_exactly(array: &ArrayRef, ty: &DataType) -> Option<ArrayRef> {
    let wide = cast(array, ty).ok()?;
    (*cast(&wide, array.data_type()).ok()? == **array).then_some(wide)
}
