import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.utils.internals.Exit;

/** Runs the main methods of Kafka's tools one after another in one JVM: a line of JSON in, a line of JSON out. */
public class ToolRunner {
    public record Call(String main, String[] args, String stdin) {}

    public record Outcome(int status, String stdout, String stderr) {}

    private final ByteArrayOutputStream stdout = new ByteArrayOutputStream();
    private final ByteArrayOutputStream stderr = new ByteArrayOutputStream();
    private final List<Runnable> shutdownHooks = new ArrayList<>();
    private Outcome outcome;

    public static void main(String[] args) throws Exception {
        ObjectMapper json = new ObjectMapper();
        PrintStream replies = System.out;
        BufferedReader calls = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = calls.readLine(); line != null; line = calls.readLine()) {
            replies.println(json.writeValueAsString(new ToolRunner().run(json.readValue(line, Call.class))));
        }
    }

    private Outcome run(Call call) throws ReflectiveOperationException {
        System.setIn(new ByteArrayInputStream(call.stdin().getBytes(StandardCharsets.UTF_8)));
        System.setOut(new PrintStream(stdout, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(stderr, true, StandardCharsets.UTF_8));
        Exit.setShutdownHookAdder((name, hook) -> shutdownHooks.add(hook));
        Exit.setExitProcedure((status, message) -> {
            end(status);
            throw new Error("the tool has exited");
        });
        try {
            Class.forName(call.main()).getMethod("main", String[].class).invoke(null, (Object) call.args());
            end(0);
        } catch (InvocationTargetException thrown) {
            thrown.getCause().printStackTrace();
            end(1);
        }
        return outcome;
    }

    /** Only the first end counts: a real process would not have gone on. */
    private void end(int status) {
        if (outcome == null) {
            shutdownHooks.forEach(Runnable::run);
            outcome = new Outcome(status, stdout.toString(StandardCharsets.UTF_8), stderr.toString(StandardCharsets.UTF_8));
        }
    }
}
