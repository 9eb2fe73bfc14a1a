import org.apache.spark.sql.SparkSession;

/** Runs each argument as Spark SQL, and prints the first value of its result. */
public class Query {
    public static void main(String[] queries) {
        SparkSession spark = SparkSession.builder().getOrCreate();
        try {
            for (String query : queries) {
                System.out.println("answer: " + spark.sql(query).first().get(0));
            }
        } finally {
            spark.stop();
        }
    }
}
