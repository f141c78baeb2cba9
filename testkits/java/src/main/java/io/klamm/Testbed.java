package io.klamm;

import com.eclipsesource.json.Json;
import com.eclipsesource.json.JsonObject;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * The {@code klamm testbed} process, and requests to its HTTP port. The process stops when its input ends, so it
 * goes with this JVM however that ends.
 */
final class Testbed {
    private final Process process;
    private final BufferedReader output;
    private final JsonObject ready;

    Testbed(List<String> flags) {
        try {
            List<String> command = new ArrayList<>(List.of(Binary.path().toString(), "testbed"));
            command.addAll(flags);
            process = new ProcessBuilder(command).redirectErrorStream(true).start();
            output = process.inputReader(StandardCharsets.UTF_8);
            String line = output.readLine();
            if (line == null || !line.startsWith("{")) {
                throw new KlammException("Klamm did not start:\n" + (line == null ? "" : line + "\n") + end());
            }
            ready = Json.parse(line).asObject();
        } catch (IOException e) {
            throw new KlammException("Klamm did not start: " + e.getMessage(), e);
        }
    }

    /** Returns the line with which the broker said where it is. */
    JsonObject ready() {
        return ready;
    }

    JsonObject post(String path, JsonObject body) {
        return call("POST", path, body);
    }

    /** This is not HttpClient, which takes longer to load than Klamm to start. */
    JsonObject call(String method, String path, JsonObject body) {
        try {
            URI uri = URI.create("http://" + ready.get("http").asString() + "/api/v1/" + path);
            HttpURLConnection http = (HttpURLConnection) uri.toURL().openConnection(Proxy.NO_PROXY);
            http.setRequestMethod(method);
            http.setRequestProperty("Content-Type", "application/json");
            if (ready.get("http_token") != null) {
                http.setRequestProperty("Authorization", "Bearer " + ready.get("http_token").asString());
            }
            if (body != null) {
                http.setDoOutput(true);
                try (OutputStream request = http.getOutputStream()) {
                    request.write(body.toString().getBytes(StandardCharsets.UTF_8));
                }
            }
            boolean isDone = http.getResponseCode() == HttpURLConnection.HTTP_OK;
            try (InputStream response = isDone ? http.getInputStream() : http.getErrorStream()) {
                JsonObject reply = Json.parse(new String(response.readAllBytes(), StandardCharsets.UTF_8)).asObject();
                if (!isDone) {
                    throw new KlammException(reply.get("error").asString());
                }
                return reply;
            }
        } catch (IOException e) {
            throw new KlammException("cannot reach Klamm: " + e.getMessage(), e);
        }
    }

    synchronized void close() {
        try {
            String complaints = end();
            if (process.exitValue() != 0) {
                throw new KlammException("Klamm ended with status " + process.exitValue() + ":\n" + complaints);
            }
        } catch (IOException e) {
            throw new KlammException("cannot stop Klamm: " + e.getMessage(), e);
        }
    }

    /** Returns the rest of the output, once the process has gone. */
    private String end() throws IOException {
        process.getOutputStream().close();
        String rest = output.lines().collect(Collectors.joining("\n"));
        process.onExit().join();
        return rest;
    }
}
