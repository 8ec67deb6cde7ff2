package casebook;

import static casebook.Values.field;
import static casebook.Values.number;

import com.sun.jdi.ArrayReference;
import com.sun.jdi.ClassType;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.PrimitiveValue;
import com.sun.jdi.Value;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Objects;

/** A page of an array or of one of the JDK's collections, read from its fields. Only a map has keys. */
record Items(int size, List<Value> keys, List<Value> values) {
    private static final int BUCKETS_AT_ONCE = 512;

    /** Null for any other object. */
    static Items of(Value value, int start, int count) {
        if (value instanceof ArrayReference array) {
            return slice(array, array.length(), start, count);
        }
        if (!(value instanceof ObjectReference object)) {
            return null;
        }
        for (ClassType type = (ClassType) object.referenceType(); type != null; type = type.superclass()) {
            Items items = type.name().startsWith("java.util.") ? read(object, type.name(), start, count) : null;
            if (items != null) {
                return items;
            }
        }
        return null;
    }

    private static Items read(ObjectReference own, String className, int start, int count) {
        int end = (int) Math.min((long) start + count, Integer.MAX_VALUE);
        return switch (className.substring("java.util.".length())) {
            case "ArrayList" -> slice(field(own, "elementData"), number(own, "size"), start, count);
            case "Vector" -> slice(field(own, "elementData"), number(own, "elementCount"), start, count);
            case "PriorityQueue" -> slice(field(own, "queue"), number(own, "size"), start, count);
            case "Arrays$ArrayList" -> of(field(own, "a"), start, count);
            case "concurrent.CopyOnWriteArrayList" -> of(field(own, "array"), start, count);
            case "ImmutableCollections$ListN" -> of(field(own, "elements"), start, count);
            case "ImmutableCollections$SetN" -> list(present(field(own, "elements")), start, end);
            case "ImmutableCollections$List12", "ImmutableCollections$Set12" -> list(oneOrTwo(own), start, end);
            case "ImmutableCollections$Map1" -> map(Arrays.asList(field(own, "k0"), field(own, "v0")), 1, start, end);
            case "ImmutableCollections$MapN" -> map(present(field(own, "table")), number(own, "size"), start, end);
            case "Collections$EmptyList", "Collections$EmptySet" -> list(List.of(), start, end);
            case "Collections$EmptyMap" -> map(List.of(), 0, start, end);
            case "Collections$SingletonList", "Collections$SingletonSet" ->
                list(Arrays.asList(field(own, "element")), start, end);
            case "Collections$SingletonMap" -> map(Arrays.asList(field(own, "k"), field(own, "v")), 1, start, end);
            case "Collections$UnmodifiableCollection", "Collections$SynchronizedCollection" ->
                of(field(own, "c"), start, count);
            case "Collections$UnmodifiableMap", "Collections$SynchronizedMap" -> of(field(own, "m"), start, count);
            case "HashSet" -> keysOf(of(field(own, "map"), start, count));
            case "TreeSet" -> keysOf(of(field(own, "m"), start, count));
            case "ArrayDeque" -> list(ring(own), start, end);
            case "LinkedList" -> new Items(number(own, "size"), null,
                page(chain(field(own, "first"), "next", end, "item"), start, end));
            case "LinkedHashMap" ->
                map(chain(field(own, "head"), "after", end, "key", "value"), number(own, "size"), start, end);
            case "HashMap" -> map(buckets(own, "value", end), number(own, "size"), start, end);
            case "concurrent.ConcurrentHashMap" -> map(buckets(own, "val", end), concurrentSize(own), start, end);
            case "TreeMap" -> map(inOrder(field(own, "root"), end), number(own, "size"), start, end);
            default -> null;
        };
    }

    private static Items slice(Value array, int size, int start, int count) {
        int length = Math.min(count, size - start);
        return new Items(size, null, length <= 0 ? List.of() : ((ArrayReference) array).getValues(start, length));
    }

    private static List<Value> page(List<Value> all, int start, int end) {
        return all.subList(Math.min(start, all.size()), Math.min(end, all.size()));
    }

    private static Items list(List<Value> all, int start, int end) {
        return new Items(all.size(), null, page(all, start, end));
    }

    /** From keys and values in turn. */
    private static Items map(List<Value> pairs, int size, int start, int end) {
        Items items = new Items(size, new ArrayList<>(), new ArrayList<>());
        for (int index = start; index < Math.min(end, pairs.size() / 2); index++) {
            items.keys.add(pairs.get(2 * index));
            items.values.add(pairs.get(2 * index + 1));
        }
        return items;
    }

    private static Items keysOf(Items map) {
        return map == null ? null : new Items(map.size, null, map.keys);
    }

    private static List<Value> present(Value array) {
        return array instanceof ArrayReference own ? own.getValues().stream().filter(Objects::nonNull).toList()
            : List.of();
    }

    private static List<Value> oneOrTwo(ObjectReference own) {
        Value absent = own.virtualMachine().classesByName("java.util.ImmutableCollections").stream()
            .map(type -> type.getValue(type.fieldByName("EMPTY"))).findFirst().orElse(null);
        Value second = field(own, "e1");
        return second == null || second.equals(absent) ? Arrays.asList(field(own, "e0"))
            : Arrays.asList(field(own, "e0"), second);
    }

    private static List<Value> ring(ObjectReference own) {
        List<Value> items = new ArrayList<>();
        if (field(own, "elements") instanceof ArrayReference array) {
            List<Value> slots = array.getValues();
            int tail = number(own, "tail");
            for (int index = number(own, "head"); index != tail; index = (index + 1) % slots.size()) {
                items.add(slots.get(index));
            }
        }
        return items;
    }

    private static List<Value> chain(Value first, String link, int count, String... parts) {
        List<Value> values = new ArrayList<>();
        for (Value node = first; node != null && values.size() / parts.length < count; node = field(node, link)) {
            for (String part : parts) {
                values.add(field(node, part));
            }
        }
        return values;
    }

    private static List<Value> buckets(ObjectReference own, String valueField, int count) {
        List<Value> pairs = new ArrayList<>();
        if (field(own, "table") instanceof ArrayReference table) {
            for (int at = 0; at < table.length() && pairs.size() / 2 < count; at += BUCKETS_AT_ONCE) {
                for (Value bucket : table.getValues(at, Math.min(BUCKETS_AT_ONCE, table.length() - at))) {
                    // A concurrent map keeps a crowded bucket behind a node that is no entry.
                    Value first = field(bucket, "first") == null ? bucket : field(bucket, "first");
                    pairs.addAll(chain(first, "next", count - pairs.size() / 2, "key", valueField));
                }
            }
        }
        return pairs;
    }

    private static int concurrentSize(ObjectReference own) {
        return number(own, "baseCount") + present(field(own, "counterCells")).stream()
            .mapToInt(cell -> ((PrimitiveValue) field(cell, "value")).intValue()).sum();
    }

    private static List<Value> inOrder(Value root, int count) {
        List<Value> pairs = new ArrayList<>();
        Deque<Value> above = new ArrayDeque<>();
        Value node = root;
        while ((node != null || !above.isEmpty()) && pairs.size() / 2 < count) {
            if (node != null) {
                above.push(node);
                node = field(node, "left");
            } else {
                Value next = above.pop();
                pairs.addAll(Arrays.asList(field(next, "key"), field(next, "value")));
                node = field(next, "right");
            }
        }
        return pairs;
    }
}
