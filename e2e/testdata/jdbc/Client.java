import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Properties;
import org.apache.pinot.client.PinotDriver;

/**
 * Runs SQL through Pinot's JDBC driver, and prints the results of each connection on one line.
 * The arguments are the connections' URLs, with spaces between them, and then the statements.
 */
public class Client {
  public static void main(String[] args) throws SQLException {
    PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    Driver driver = new PinotDriver();
    for (String url : args[0].split(" ")) {
      StringBuilder line = new StringBuilder("results:");
      try (Connection connection = driver.connect(url, new Properties())) {
        for (String sql : Arrays.copyOfRange(args, 1, args.length)) {
          line.append(" ").append(run(connection, sql));
        }
      }
      out.println(line);
    }
    System.exit(0); // the driver leaves threads running
  }

  static String run(Connection connection, String sql) {
    try {
      return describe(connection.createStatement().executeQuery(sql));
    } catch (SQLException | RuntimeException failure) {
      System.err.println(sql + ": " + failure);
      return "FAILED";
    }
  }

  static String describe(ResultSet rows) throws SQLException {
    StringBuilder text = new StringBuilder();
    ResultSetMetaData columns = rows.getMetaData();
    for (int i = 1; i <= columns.getColumnCount(); i++) {
      text.append(columns.getColumnName(i)).append(":").append(columns.getColumnTypeName(i)).append(",");
    }
    while (rows.next()) {
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        text.append(rows.getString(i)).append(",");
      }
    }
    return text.toString().replace('\n', ' ');
  }
}
