package dag

// VerifyTogether lets tests see a group fail, which Verify hides by trying
// each signature alone.
var VerifyTogether = verifyTogether
