import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/**
 * Spark's standalone master and workers have no setting that turns their web pages off. This writes, into the given
 * folder, a copy of the class behind those pages that opens no port. The benchmark puts it first on their class path.
 */
public class NoWebUi {
    public static void main(String[] arguments) throws Exception {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        new ClassReader("org.apache.spark.ui.WebUI").accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String generic, String[] thrown) {
                MethodVisitor method = super.visitMethod(access, name, type, generic, thrown);
                if (!name.equals("bind") && !name.equals("stop")) {
                    return method;
                }
                method.visitCode();
                method.visitInsn(Opcodes.RETURN);
                method.visitMaxs(0, 0);
                method.visitEnd();
                return null;
            }
        }, 0);
        Path file = Path.of(arguments[0], "org/apache/spark/ui/WebUI.class");
        Files.createDirectories(file.getParent());
        Files.write(file, writer.toByteArray());
    }
}
