# frozen_string_literal: true

# RUBYOPT has every Ruby of a run load this, so it must parse in old ones too.

module Casebook
  # Connects the process to casebook, before the program starts.
  module Hook
    OLDEST_RUBY = [2, 7].freeze
    OLDEST_GEM = '1.4'
    COMMAND = [$PROGRAM_NAME, *ARGV].map(&:dup).freeze
    ADDRESS = ENV.fetch('CASEBOOK_HOOK', nil)

    class << self
      # The socket and the protocol's `Welcome`, or nil if the run is over.
      def connect
        port, token = ADDRESS.split(':', 2)
        socket = TCPSocket.new('127.0.0.1', Integer(port))
        words = ['ruby', *COMMAND].map { |word| quoted(word) }.join(',')
        socket.write(%({"token":"#{token}","language":"ruby","pid":#{Process.pid},"command":[#{words}]}\n))
        welcome = socket.gets("\n")
        [socket, welcome] if welcome
      rescue SystemCallError, IOError
        nil
      end

      def quoted(text)
        text = text.dup.force_encoding('UTF-8').scrub
        "\"#{text.gsub(/["\\\x00-\x1f]/) { |letter| "\\u#{letter.ord.to_s(16).rjust(4, '0')}" }}\""
      end

      def start
        require 'socket.so'
        socket, welcome = connect
        return unless socket

        problem = load_gem
        return give_up(socket, welcome, problem) if problem

        require_relative 'start'
        Casebook.start(socket, welcome)
      end

      private

      # The gem is not activated, so that a Gemfile need not list it. Returns why it cannot be had.
      def load_gem
        return "Ruby #{RUBY_VERSION} is older than 2.7" if (RUBY_VERSION.split('.').map(&:to_i) <=> OLDEST_RUBY).negative?
        return 'it was started without RubyGems' unless defined?(Gem)

        gem = installed_gem or return "its Ruby lacks the debug gem, #{OLDEST_GEM} or later"
        paths = gem.full_require_paths
        $LOAD_PATH.unshift(*paths)
        require(paths.map { |path| "#{path}/debug/frame_info.rb" }.find { |file| File.exist?(file) })
        paths.each { |path| $LOAD_PATH.delete_at($LOAD_PATH.index(path)) }
        # The whole gem would start a console on the program's input.
        $LOADED_FEATURES.push('debug.rb', 'debug/prelude.rb')
        nil
      rescue LoadError => e
        "the debug gem does not load (#{e.message})"
      end

      # Under Bundler, RubyGems lists only the gems of the bundle.
      def installed_gem
        files = (Gem.path | Gem.default_path).flat_map do |folder|
          Dir.glob('specifications/debug-[0-9]*.gemspec', base: folder).map { |file| File.join(folder, file) }
        end
        gems = files.map { |file| Gem::Specification.load(file) }.compact.reject(&:missing_extensions?)
        gems.select { |gem| gem.version >= Gem::Version.new(OLDEST_GEM) }.max_by(&:version)
      end

      def give_up(socket, welcome, problem)
        gap = %({"gap":#{quoted("process #{Process.pid} was not watched, since #{problem}")}})
        event = %({"seq":1,"type":"event","event":"casebook","body":#{gap}})
        socket.write(welcome.start_with?('{"watch"') ? "#{gap}\n" : "Content-Length: #{event.bytesize}\r\n\r\n#{event}")
        socket.close_write
        socket.read
        socket.close
      end
    end
  end

  Hook.start if Hook::ADDRESS && RUBY_ENGINE == 'ruby'
end
