import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Reader;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.pinot.spi.env.PinotConfiguration;
import org.apache.pinot.spi.services.ServiceStartable;
import org.apache.zookeeper.server.ServerConfig;
import org.apache.zookeeper.server.ZooKeeperServerMain;
import org.apache.zookeeper.server.quorum.QuorumPeerConfig;

/**
 * Runs ZooKeeper, and each role of Pinot that has a properties file beside this source, until standard input closes.
 * The arguments are the cluster's folder, whether to delete it at the end, and the time zone.
 */
public class Launch {
  public static void main(String[] args) {
    Path dir = Path.of(args[0]);
    Path files = dir.resolve("launcher");
    spawn(() -> haltWithParent(dir, Boolean.parseBoolean(args[1])));
    spawn(() -> {
      // The JVM silently turns a misspelt user.timezone into GMT.
      ZoneId.of(args[2]);
      bindOnlyLoopback();
      startZooKeeper(load(files.resolve("zookeeper.properties")));
      startRole(files.resolve("controller.properties"), "org.apache.pinot.controller.ControllerStarter");
      for (String suffix : new String[] {".properties", "2.properties"}) {
        startRole(files.resolve("broker" + suffix), "org.apache.pinot.broker.broker.helix.HelixBrokerStarter");
        startRole(files.resolve("server" + suffix), "org.apache.pinot.server.starter.helix.HelixServerStarter");
      }
      Files.createFile(files.resolve("started"));
    });
  }

  /**
   * Pinot has no setting for the address of its query ports, which ask no one for credentials. It binds them to the
   * JDK's wildcard address, so make that the loopback address.
   */
  static void bindOnlyLoopback() throws Exception {
    Field implField = InetAddress.class.getDeclaredField("impl");
    implField.setAccessible(true);
    Object impl = implField.get(null);
    Field wildcard = impl.getClass().getDeclaredField("anyLocalAddress");
    wildcard.setAccessible(true);
    wildcard.set(impl, InetAddress.getByName("127.0.0.1"));
    if (!new InetSocketAddress(0).getAddress().isLoopbackAddress()) {
      throw new IllegalStateException("this JDK would open Pinot's query ports to the network; use another");
    }
  }

  interface Task {
    void run() throws Exception;
  }

  static void spawn(Task task) {
    new Thread(() -> {
      try {
        task.run();
      } catch (Throwable failure) {
        fail(failure);
      }
    }).start();
  }

  /** Synchronized so that what breaks while the folder is deleted does not cut the deletion short. */
  static synchronized void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  /** Halts rather than exits: Pinot's orderly shutdown is slow, and it recovers from none. */
  static void haltWithParent(Path dir, boolean temporary) throws IOException {
    System.in.transferTo(OutputStream.nullOutputStream());
    synchronized (Launch.class) {
      // Pinot is still running, and may add files meanwhile.
      for (int tries = 0; temporary && tries < 10 && Files.exists(dir); tries++) {
        delete(dir.toFile());
      }
      Runtime.getRuntime().halt(0);
    }
  }

  static void delete(File file) {
    File[] children = Files.isSymbolicLink(file.toPath()) ? null : file.listFiles();
    if (children != null) {
      for (File child : children) {
        delete(child);
      }
    }
    file.delete();
  }

  static void startZooKeeper(Properties properties) throws Exception {
    QuorumPeerConfig parsed = new QuorumPeerConfig();
    parsed.parseProperties(properties);
    ServerConfig config = new ServerConfig();
    config.readFrom(parsed);
    spawn(() -> new ZooKeeperServerMain().runFromConfig(config));
    while (!isServing(config)) {
      Thread.sleep(20);
    }
  }

  /** ZooKeeper accepts connections a little before it serves them, so ask. */
  static boolean isServing(ServerConfig config) {
    try (Socket socket = new Socket()) {
      socket.connect(config.getClientPortAddress());
      socket.setSoTimeout(1000);
      socket.getOutputStream().write("srvr".getBytes());
      return new String(socket.getInputStream().readAllBytes()).contains("Mode:");
    } catch (IOException notYet) {
      return false;
    }
  }

  static void startRole(Path file, String starter) throws Exception {
    if (!Files.exists(file)) {
      return;
    }
    Map<String, Object> settings = new HashMap<>();
    load(file).forEach((key, value) -> settings.put((String) key, value));
    ServiceStartable role = (ServiceStartable) Class.forName(starter).getConstructor().newInstance();
    role.init(new PinotConfiguration(settings));
    role.start();
  }

  static Properties load(Path file) throws IOException {
    Properties properties = new Properties();
    try (Reader reader = Files.newBufferedReader(file)) {
      properties.load(reader);
    }
    return properties;
  }
}
