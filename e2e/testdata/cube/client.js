// Runs queries through Cube's Pinot driver, and prints their rows as JSON.
//
// Usage: node client.js NODE_MODULES BROKER_URL SQL...

const path = require('node:path');

const [modules, brokerURL, ...queries] = process.argv.slice(2);
const { PinotDriver } = require(path.join(modules, '@cubejs-backend/pinot-driver'));

async function main() {
  const broker = new URL(brokerURL);
  const driver = new PinotDriver({ host: `http://${broker.hostname}`, port: broker.port });
  await driver.testConnection();
  for (const sql of queries) {
    console.log(JSON.stringify(await driver.query(sql, [])));
  }
}

main();
