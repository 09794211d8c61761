package org.ftmlocalization.app;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import android.net.wifi.rtt.RangingResult;
import android.os.Build;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.Test;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LookupSwitchInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TableSwitchInsnNode;

/**
 * For each API level, follows every method's branches as they go with that SDK_INT, and looks up
 * each call and field that can be reached in the newest real framework that is no newer.
 */
public class ApiLevelTest {
    private static final int OLDEST = 28, NEWEST = 35;
    private static final Path CLASSES = Path.of("build/classes");

    @Test
    public void everyCallThatAPhoneCanReachExistsOnIt() throws IOException {
        List<String> names;
        try (Stream<Path> files = Files.walk(CLASSES)) {
            names = files.map(file -> CLASSES.relativize(file).toString())
                    .filter(name -> name.endsWith(".class"))
                    .map(name -> name.replace(".class", ""))
                    .toList();
        }
        assertTrue(names.contains("org/ftmlocalization/app/RttRadio"));
        assertEquals(Set.of(), missing(names));
    }

    @Test
    public void aMissingGuardAndOneTooLowAreFound() throws IOException {
        assertEquals(
                Set.of(
                        "28: bare calls is80211mcMeasurement",
                        "29: bare calls is80211mcMeasurement",
                        "30: bare calls is80211mcMeasurement",
                        "34: tooLow calls is80211azNtbMeasurement"),
                missing(List.of("org/ftmlocalization/app/ApiLevelTest$Careless")));
    }

    static final class Careless {
        boolean bare(RangingResult result) {
            return result.is80211mcMeasurement();
        }

        boolean tooLow(RangingResult result) {
            return Build.VERSION.SDK_INT >= 34 && result.is80211azNtbMeasurement();
        }
    }

    private static Set<String> missing(List<String> classNames) throws IOException {
        Set<String> missing = new TreeSet<>();
        Path jar = null;
        for (int level = OLDEST; level <= NEWEST; level++) {
            Path own = Path.of("build/frameworks/api" + level + ".jar");
            jar = Files.exists(own) ? own : jar;
            try (Framework framework = new Framework(jar)) {
                for (String name : classNames) {
                    for (MethodNode method : framework.read(name).methods) {
                        for (AbstractInsnNode instruction : reachable(method, level)) {
                            String prefix = level + ": " + method.name;
                            if (instruction instanceof MethodInsnNode call
                                    && !framework.has(call.owner, call.name + call.desc)) {
                                missing.add(prefix + " calls " + call.name);
                            } else if (instruction instanceof FieldInsnNode field
                                    && !framework.has(field.owner, field.name + field.desc)) {
                                missing.add(prefix + " uses " + field.name);
                            }
                        }
                    }
                }
            }
        }
        return missing;
    }

    /** The one guard that is understood is {@code SDK_INT >= number}. Any other guards nothing. */
    private static Set<AbstractInsnNode> reachable(MethodNode method, int level) {
        Set<AbstractInsnNode> reached = new HashSet<>();
        ArrayDeque<AbstractInsnNode> starts = new ArrayDeque<>();
        if (method.instructions.size() > 0) {
            starts.add(method.instructions.getFirst());
        }
        method.tryCatchBlocks.forEach(block -> starts.add(block.handler));
        while (!starts.isEmpty()) {
            AbstractInsnNode at = starts.pop();
            while (at != null && reached.add(at)) {
                int code = at.getOpcode();
                boolean goesOn = code != Opcodes.GOTO && code != Opcodes.ATHROW
                        && (code < Opcodes.IRETURN || code > Opcodes.RETURN);
                if (code == Opcodes.IF_ICMPLT
                        && at.getPrevious() instanceof IntInsnNode needed
                        && needed.getPrevious() instanceof FieldInsnNode field
                        && field.name.equals("SDK_INT")) {
                    at = level < needed.operand ? ((JumpInsnNode) at).label : at.getNext();
                    continue;
                } else if (at instanceof JumpInsnNode jump) {
                    starts.add(jump.label);
                } else if (at instanceof TableSwitchInsnNode table) {
                    starts.addAll(table.labels);
                    starts.add(table.dflt);
                } else if (at instanceof LookupSwitchInsnNode lookup) {
                    starts.addAll(lookup.labels);
                    starts.add(lookup.dflt);
                }
                at = goesOn ? at.getNext() : null;
            }
        }
        return reached;
    }

    /** One level's classes, with the app's and Java's own. */
    private static final class Framework extends URLClassLoader {
        private final Map<String, ClassNode> cache = new HashMap<>();

        Framework(Path jar) throws IOException {
            super(
                    new URL[] {url(CLASSES), url(Path.of("build/test-classes")), url(jar)},
                    ClassLoader.getPlatformClassLoader());
        }

        private static URL url(Path path) throws IOException {
            return path.toUri().toURL();
        }

        ClassNode read(String name) throws IOException {
            if (!cache.containsKey(name) && getResource(name + ".class") != null) {
                ClassNode node = new ClassNode();
                new ClassReader(getResourceAsStream(name + ".class")).accept(node, 0);
                cache.put(name, node);
            }
            return cache.get(name);
        }

        boolean has(String owner, String member) throws IOException {
            ClassNode node = read(owner.startsWith("[") ? "java/lang/Object" : owner);
            if (node == null) {
                return false;
            }
            boolean found = node.methods.stream().anyMatch(m -> member.equals(m.name + m.desc))
                    || node.fields.stream().anyMatch(f -> member.equals(f.name + f.desc));
            List<String> parents = new ArrayList<>(node.interfaces);
            if (node.superName != null && !member.startsWith("<init>")) {
                parents.add(node.superName);
            }
            for (String parent : parents) {
                found = found || has(parent, member);
            }
            return found;
        }
    }
}
