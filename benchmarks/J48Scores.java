import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import weka.classifiers.trees.J48;
import weka.core.Instances;

/** Reads an ARFF file, then pairs of lines (test rows; training row:label) and prints J48's accuracy for each pair. */
public class J48Scores {
    public static void main(String[] arguments) throws Exception {
        Instances data = new Instances(new BufferedReader(new FileReader(arguments[0])));
        data.setClassIndex(data.numAttributes() - 1);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String test; (test = input.readLine()) != null; ) {
            Instances training = new Instances(data, 0);
            for (String bought : input.readLine().split(" ")) {
                String[] rowAndLabel = bought.split(":");
                training.add(data.instance(Integer.parseInt(rowAndLabel[0])));
                training.lastInstance().setClassValue(Integer.parseInt(rowAndLabel[1]));
            }
            J48 tree = new J48();
            tree.buildClassifier(training);
            String[] rows = test.split(" ");
            int right = 0;
            for (String row : rows) {
                var example = data.instance(Integer.parseInt(row));
                if (tree.classifyInstance(example) == example.classValue()) right++;
            }
            System.out.println((double) right / rows.length);
        }
    }
}
