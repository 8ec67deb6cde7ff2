//! The SQL type of each kind of value. A statement without a name must say them itself.

use tokio_postgres::types::Type;
use uuid::Uuid;

pub(super) trait Parameter {
    const TYPE: Type;
}

macro_rules! parameters {
    ($($rust:ty => $sql:ident,)*) => {
        $(impl Parameter for $rust {
            const TYPE: Type = Type::$sql;
        })*
    };
}

parameters! {
    i64 => INT8,
    str => TEXT,
    String => TEXT,
    Uuid => UUID,
    Vec<bool> => BOOL_ARRAY,
    Vec<i64> => INT8_ARRAY,
    Vec<&str> => TEXT_ARRAY,
    Vec<Uuid> => UUID_ARRAY,
}

impl<T: Parameter + ?Sized> Parameter for &T {
    const TYPE: Type = T::TYPE;
}

impl<T: Parameter> Parameter for Option<T> {
    const TYPE: Type = T::TYPE;
}
