package io.klamm;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Locale;

/** Finds the binary. That of a platform jar is unpacked once, into a folder named for its checksum. */
final class Binary {
    private Binary() {
    }

    static synchronized Path path() throws IOException {
        String given = System.getenv("KLAMM_BINARY");
        if (given != null && !given.isEmpty()) {
            return Path.of(given);
        }
        String name = platform().startsWith("windows") ? "klamm.exe" : "klamm";
        Path cache = Path.of(System.getProperty("klamm.cache", System.getProperty("user.home") + "/.cache/klamm"));
        Path binary;
        try (InputStream checksum = open("sha256")) {
            binary = cache.resolve(new String(checksum.readAllBytes(), StandardCharsets.US_ASCII)).resolve(name);
        }
        if (!Files.isExecutable(binary)) {
            try {
                unpack(name, binary);
            } catch (IOException e) {
                throw new KlammException("cannot unpack Klamm into " + cache
                        + "; name another folder in the system property klamm.cache", e);
            }
        }
        return binary;
    }

    /** Other JVMs may be doing the same, so the file appears whole or not at all. */
    private static void unpack(String name, Path binary) throws IOException {
        Path partial = Files.createTempFile(Files.createDirectories(binary.getParent()), name, ".partial");
        try (InputStream packed = open(name)) {
            Files.copy(packed, partial, StandardCopyOption.REPLACE_EXISTING);
            partial.toFile().setExecutable(true);
            Files.move(partial, binary, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(partial);
        }
    }

    private static InputStream open(String name) {
        InputStream found = Binary.class.getResourceAsStream("/META-INF/klamm/" + platform() + "/" + name);
        if (found == null) {
            throw new KlammException("Klamm's binary is missing; depend on io.klamm:klamm-test with the classifier "
                    + platform() + " as well");
        }
        return found;
    }

    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0];
        String arch = System.getProperty("os.arch");
        return system.replace("mac", "darwin") + "-" + arch.replace("x86_64", "amd64").replace("aarch64", "arm64");
    }
}
