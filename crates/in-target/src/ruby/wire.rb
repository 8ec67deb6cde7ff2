# frozen_string_literal: true

module Casebook
  # DAP frames on a socket. Loading the json gem would fix its version before Bundler can choose
  # one, and would hide a `require` that the program lacks.
  class Wire
    TOKEN = /"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}"]+/
    ESCAPES = { 'n' => "\n", 't' => "\t", 'r' => "\r", 'b' => "\b", 'f' => "\f" }.freeze
    WORDS = { 'true' => true, 'false' => false, 'null' => nil }.freeze

    def self.parse(text)
      decode(text.dup.force_encoding('UTF-8').scan(TOKEN))
    end

    def self.decode(tokens)
      case token = tokens.shift
      when '[', '{'
        items = []
        items << decode(tokens) until [']', '}', nil].include?(tokens.first)
        tokens.shift
        token == '[' ? items : items.each_slice(2).to_h
      when /\A"/
        token[1..-2].gsub(/\\(?:u(\h{4})|(.))/) { $1 ? [$1.hex].pack('U') : ESCAPES.fetch($2, $2) }
      else WORDS.fetch(token) { token.to_i }
      end
    end
    private_class_method :decode

    def initialize(socket)
      @socket = Descriptor.new(socket)
      @seq = 0
      @lock = Mutex.new
      socket.binmode.setsockopt(:TCP, :NODELAY, 1)
    end

    def socket
      @socket.io
    end

    def close
      @socket.close
    end

    # The next request, or nil once the client has gone.
    def read
      header = socket.gets("\r\n\r\n") or return
      length = header[/\d+/].to_i
      body = socket.read(length)
      Wire.parse(body) if body&.bytesize == length
    rescue IOError, SystemCallError
      nil
    end

    def event(name, **body)
      write(type: 'event', event: name, body: body)
    end

    # Tells where the library's function of a breakpoint is.
    def found(point, path, line)
      event('breakpoint', reason: 'changed', breakpoint: { id: point.id, verified: true, source: { path: path }, line: line })
    end

    def note(text)
      event('output', category: 'important', output: text)
    end

    # One message of casebook's protocol, such as `report(note: 'text')`.
    def report(**message)
      event('casebook', **message)
    end

    # A message that has only a name.
    def signal(name)
      write(type: 'event', event: 'casebook', body: name)
    end

    def loaded(paths)
      own = paths.select { |path| path.start_with?('/') && Frames.user?(path) }
      report(loaded: own) if own.any?
    end

    # No other thread writes during the block. A signal handler may take no lock, and does without.
    def exclusively(&work)
      @lock.owned? ? yield : Real.blocking { @lock.synchronize(&work) }
    rescue ThreadError
      yield
    end

    def answer(request, **outcome)
      write(type: 'response', request_seq: request['seq'], command: request['command'], **outcome)
    end

    private

    def write(**message)
      body = encode(message.merge(seq: @seq += 1))
      exclusively { @socket.write("Content-Length: #{body.bytesize}\r\n\r\n#{body}") }
    rescue IOError, SystemCallError
      nil # The next read ends the session.
    end

    def encode(value)
      case value
      when Hash then "{#{value.compact.map { |key, item| "\"#{key}\":#{encode(item)}" }.join(',')}}"
      when Array then "[#{value.map { |item| encode(item) }.join(',')}]"
      when String
        return "\"#{value}\"" if value.ascii_only? && !value.match?(/["\\\x00-\x1f]/)

        text = value.dup.force_encoding('UTF-8').scrub
        "\"#{text.gsub(/["\\\x00-\x1f]/) { |letter| "\\u#{letter.ord.to_s(16).rjust(4, '0')}" }}\""
      else value.to_s
      end
    end
  end
end
