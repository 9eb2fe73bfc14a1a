package lab;

import java.io.InputStream;
import java.net.URI;

/** Stands in a job's way until a test lets it pass. */
public class Gate {
    public static String pass(String url) throws Exception {
        try (InputStream answer = URI.create(url).toURL().openStream()) {
            return new String(answer.readAllBytes());
        }
    }
}
