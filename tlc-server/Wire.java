package tlafuzz;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tlc2.value.IValue;
import tlc2.value.impl.BoolValue;
import tlc2.value.impl.FcnRcdValue;
import tlc2.value.impl.IntValue;
import tlc2.value.impl.ModelValue;
import tlc2.value.impl.RecordValue;
import tlc2.value.impl.SetEnumValue;
import tlc2.value.impl.StringValue;
import tlc2.value.impl.TupleValue;
import tlc2.value.impl.Value;
import util.UniqueString;

/** A frame being written, and readers for one received. The encoding is that of crates/tla/src/packed_state.rs. */
final class Wire {
    private static final Map<Character, Character> TRADED = new HashMap<>();

    private byte[] bytes = new byte[1024];
    private int size = Integer.BYTES;

    /** Takes the pairs of characters that trade places inside TLC: see crates/tla/src/engine/tlc/unicode.rs. */
    static void trade(String hexPairs) {
        for (int at = 0; at < hexPairs.length(); at += 8) {
            char letter = (char) Integer.parseInt(hexPairs, at, at + 4, 16);
            char standIn = (char) Integer.parseInt(hexPairs, at + 4, at + 8, 16);
            TRADED.put(letter, standIn);
            TRADED.put(standIn, letter);
        }
    }

    private static String traded(String text) {
        if (TRADED.isEmpty()) {
            return text;
        }
        char[] letters = text.toCharArray();
        for (int i = 0; i < letters.length; i++) {
            letters[i] = TRADED.getOrDefault(letters[i], letters[i]);
        }
        return new String(letters);
    }

    /** Fills in the length and gives the whole frame. */
    ByteBuffer frame() {
        return ByteBuffer.wrap(bytes, 0, size).putInt(0, size - Integer.BYTES);
    }

    Wire put(int octet) {
        if (size == bytes.length) {
            bytes = Arrays.copyOf(bytes, 2 * size);
        }
        bytes[size++] = (byte) octet;
        return this;
    }

    Wire putAll(byte[] octets) {
        if (size + octets.length > bytes.length) {
            bytes = Arrays.copyOf(bytes, 2 * (size + octets.length));
        }
        System.arraycopy(octets, 0, bytes, size, octets.length);
        size += octets.length;
        return this;
    }

    Wire number(long number) {
        for (; number >= 0x80; number >>>= 7) {
            put((int) number | 0x80);
        }
        return put((int) number);
    }

    Wire text(String text) {
        byte[] utf8 = traded(text).getBytes(StandardCharsets.UTF_8);
        return number(utf8.length).putAll(utf8);
    }

    Wire texts(List<String> texts) {
        number(texts.size());
        texts.forEach(this::text);
        return this;
    }

    /** Enumerates lazy sets and functions. The reader sorts members and drops duplicates. */
    void value(IValue value) {
        if (value instanceof BoolValue) {
            put(((BoolValue) value).val ? 'T' : 'F');
        } else if (value instanceof IntValue) {
            long integer = ((IntValue) value).val;
            put('i').number((integer << 1) ^ (integer >> 63));
        } else if (value instanceof StringValue) {
            put('s').text(((StringValue) value).getVal().toString());
        } else if (value instanceof ModelValue) {
            put('m').text(((ModelValue) value).val.toString());
        } else {
            collection((Value) value);
        }
    }

    private void collection(Value value) {
        FcnRcdValue function = (FcnRcdValue) value.toFcnRcd();
        if (function != null) {
            Value[] keys = function.getDomainAsValues();
            put('[').number(keys.length);
            for (int i = 0; i < keys.length; i++) {
                value(keys[i]);
                value(function.values[i]);
            }
            return;
        }
        SetEnumValue set = (SetEnumValue) value.toSetEnum();
        if (set == null) {
            throw new IllegalArgumentException(value + " cannot be enumerated");
        }
        put('{').number(set.elems.size());
        for (int i = 0; i < set.elems.size(); i++) {
            value(set.elems.elementAt(i));
        }
    }

    /** With nothing left to evaluate. */
    static Value copy(Value value) {
        Wire wire = new Wire();
        wire.value(value);
        return readValue(wire.frame().position(Integer.BYTES));
    }

    /** Passes over these bytes if they come next. */
    static boolean takes(ByteBuffer in, byte[] octets) {
        int end = in.position() + octets.length;
        boolean isNext = end <= in.limit() && Arrays.equals(in.array(), in.position(), end, octets, 0, octets.length);
        in.position(isNext ? end : in.position());
        return isNext;
    }

    static long readNumber(ByteBuffer in) {
        long number = 0;
        for (int shift = 0; ; shift += 7) {
            byte octet = in.get();
            number |= (long) (octet & 0x7f) << shift;
            if (octet >= 0) {
                return number;
            }
        }
    }

    static int readCount(ByteBuffer in) {
        return Math.toIntExact(readNumber(in));
    }

    static String readText(ByteBuffer in) {
        byte[] utf8 = new byte[readCount(in)];
        in.get(utf8);
        return traded(new String(utf8, StandardCharsets.UTF_8));
    }

    static Value[] readValues(ByteBuffer in) {
        Value[] values = new Value[readCount(in)];
        Arrays.setAll(values, i -> readValue(in));
        return values;
    }

    /** The value is not normalized: TLC orders strings in its own way. */
    static Value readValue(ByteBuffer in) {
        byte tag = in.get();
        switch (tag) {
            case 'F':
                return BoolValue.ValFalse;
            case 'T':
                return BoolValue.ValTrue;
            case 'i':
                long bits = readNumber(in);
                return IntValue.gen(Math.toIntExact((bits >>> 1) ^ -(bits & 1)));
            case 's':
                return new StringValue(readText(in));
            case 'm':
                return ModelValue.make(readText(in));
            case '{':
                return new SetEnumValue(readValues(in), false);
            case '[':
                return readFunction(in);
            default:
                throw new IllegalArgumentException("unknown tag " + tag);
        }
    }

    private static Value readFunction(ByteBuffer in) {
        Value[] keys = new Value[readCount(in)];
        Value[] values = new Value[keys.length];
        boolean sequence = true;
        boolean record = true;
        for (int i = 0; i < keys.length; i++) {
            keys[i] = readValue(in);
            values[i] = readValue(in);
            sequence &= keys[i] instanceof IntValue && ((IntValue) keys[i]).val == i + 1;
            record &= keys[i] instanceof StringValue;
        }
        if (sequence) {
            return new TupleValue(values);
        }
        if (!record) {
            return new FcnRcdValue(keys, values, false);
        }
        UniqueString[] fields = new UniqueString[keys.length];
        Arrays.setAll(fields, i -> ((StringValue) keys[i]).getVal());
        return new RecordValue(fields, values, false);
    }
}
