package tlafuzz;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import tlc2.tool.TLCState;
import util.ToolIO;

/**
 * Answers tlafuzz's requests on stdin and stdout. A frame is a four-byte length and that many bytes.
 *
 * <p>The first request is L (load), answered with the outline. The others are I (initial states),
 * S (successors), V (values), A (the arguments that the next-state relation gives), W (why an action is
 * disabled), B (the properties that initial states break) and P (those, and the action constraints, that the
 * steps from the first state to each other one break), each followed by: how many numbered calls to keep, a list of call
 * numbers, and a list of states. The first unused number is followed by its name and arguments.
 *
 * <p>A reply is K and the result; or E (error) or T (out of time, and the JVM ends), then the
 * position of the call at fault and the cause.
 */
public final class Server {
    private static final long STACK_BYTES = 8L << 20;
    private static final long LOAD_PATIENCE_MILLIS = 180_000;
    private static final long TICK_MILLIS = 250;
    private static final int NO_CALL = Integer.MAX_VALUE;
    private static final int MAX_PRINTED_BYTES = 1 << 20;

    private final DataInputStream requests =
            new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in), 1 << 16));
    private final OutputStream replies = new FileOutputStream(FileDescriptor.out);
    private final ByteArrayOutputStream printed = new ByteArrayOutputStream();
    private final List<Model.Call> numbered = new ArrayList<>();
    private final String spec;
    private final long patienceMillis;
    private volatile Model model;
    private volatile boolean busy;
    private volatile int position;
    /** Counts evaluations, so that the watch can tell a long batch from one that is stuck. */
    private volatile long progress;

    private Server(String spec, long patienceMillis) {
        this.spec = spec;
        this.patienceMillis = patienceMillis;
    }

    /** The arguments are the spec's name, the milliseconds that one evaluation may take, and the traded characters. */
    public static void main(String[] args) throws IOException, InterruptedException {
        Server server = new Server(args[0], Long.parseLong(args[1]));
        Wire.trade(args[2]);
        server.capturePrints();
        Thread worker = new Thread(null, server::serve, "evaluator", STACK_BYTES);
        worker.start();
        try {
            server.watch(worker);
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    /** What TLC prints explains a failed load. Later prints are dropped. */
    private void capturePrints() {
        OutputStream sink = new OutputStream() {
            @Override
            public void write(int octet) {
                if (model == null && printed.size() < MAX_PRINTED_BYTES) {
                    printed.write(octet);
                }
            }
        };
        PrintStream stream = new PrintStream(sink, true, StandardCharsets.UTF_8);
        System.setIn(InputStream.nullInputStream());
        System.setOut(stream);
        ToolIO.out = stream;
        ToolIO.err = stream;
    }

    /** Returns when stdin has closed, the parent has died, or an evaluation has taken too long. */
    private void watch(Thread worker) throws IOException, InterruptedException {
        Optional<ProcessHandle> parent = ProcessHandle.current().parent();
        long seen = -1;
        long stuckMillis = 0;
        while (worker.isAlive() && parent.equals(ProcessHandle.current().parent())) {
            worker.join(TICK_MILLIS);
            // Ticks are counted, not the clock, so a machine that slept does not run out of time.
            stuckMillis = busy && seen == progress ? stuckMillis + TICK_MILLIS : 0;
            seen = progress;
            long limit = model == null ? LOAD_PATIENCE_MILLIS : patienceMillis;
            if (stuckMillis >= limit) {
                String cause = "the evaluation did not end within " + limit / 1000 + " s";
                if (reply(new Wire().put('T').number(position).text(cause))) {
                    return;
                }
            }
        }
    }

    private void serve() {
        try {
            while (true) {
                byte[] request = new byte[requests.readInt()];
                requests.readFully(request);
                begin(NO_CALL);
                busy = true;
                Wire answer;
                try {
                    answer = answer(ByteBuffer.wrap(request));
                } catch (Exception | VirtualMachineError | LinkageError | AssertionError failure) {
                    String said = model == null ? "\0" + printed.toString(StandardCharsets.UTF_8) : "";
                    answer = new Wire().put('E').number(position).text(explain(failure) + said);
                }
                if (!reply(answer)) {
                    return;
                }
            }
        } catch (IOException closed) {
            // tlafuzz has ended.
        }
    }

    /** Sends the one reply that a request gets, unless the other thread was first. */
    private synchronized boolean reply(Wire answer) throws IOException {
        if (!busy) {
            return false;
        }
        busy = false;
        ByteBuffer frame = answer.frame();
        replies.write(frame.array(), 0, frame.limit());
        return true;
    }

    private Wire answer(ByteBuffer in) throws ReflectiveOperationException {
        Wire out = new Wire().put('K');
        byte kind = in.get();
        if (kind == 'L') {
            model = new Model(spec);
            model.writeOutline(out);
            return out;
        }
        Model.Call[] calls = readCalls(in);
        if (kind == 'I') {
            model.writeInitial(out);
        }
        int states = Wire.readCount(in);
        TLCState before = kind == 'P' && states-- > 0 ? model.readState(in) : null;
        for (; states > 0; states--) {
            begin(NO_CALL);
            TLCState state = model.readState(in);
            if (kind == 'B' || kind == 'P') {
                model.writeBroken(out, before, state);
            }
            for (int i = 0; i < calls.length; i++) {
                begin(i);
                if (kind == 'S') {
                    calls[i].writeSuccessors(out, state);
                } else if (kind == 'A') {
                    calls[i].writeArguments(out, state);
                } else if (kind == 'W') {
                    calls[i].writeReason(out, state);
                } else {
                    out.value(calls[i].valueIn(state));
                }
            }
        }
        return out;
    }

    private void begin(int call) {
        position = call;
        progress++;
    }

    private Model.Call[] readCalls(ByteBuffer in) {
        numbered.subList(Wire.readCount(in), numbered.size()).clear();
        Model.Call[] calls = new Model.Call[Wire.readCount(in)];
        for (int i = 0; i < calls.length; i++) {
            int number = Wire.readCount(in);
            if (number == numbered.size()) {
                numbered.add(model.new Call(Wire.readText(in), Wire.readValues(in)));
            }
            calls[i] = numbered.get(number);
        }
        return calls;
    }

    private static String explain(Throwable failure) {
        String message = null;
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof StackOverflowError) {
                return "the recursion is too deep, or never ends";
            }
            if (cause instanceof OutOfMemoryError) {
                return "a value is too large to enumerate in TLC's memory";
            }
            message = message == null ? cause.getMessage() : message;
        }
        return message == null ? "TLC failed with " + failure.getClass().getSimpleName() : message;
    }
}
