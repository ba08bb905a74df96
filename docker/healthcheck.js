// Exits with 0 if the URL answers with success. The image has no curl.
const response = await fetch(process.argv[2], { signal: AbortSignal.timeout(4000) }).catch((error) => error);
console.log(response.status ?? response.message);
process.exit(response.ok ? 0 : 1);
